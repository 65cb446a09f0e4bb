"""The headers, /compact, /expand and observe mode."""

import pytest

from proxy.markers import EXPAND_TOOL, MARKER
from tests.support.agent import DIALECTS, Agent, long_log
from tests.support.product import Product
from tests.support.samples import SEARCH_HITS, search_hits


def test_bypass_makes_no_new_edit_and_repeats_the_old_ones(product, provider):
    agent = Agent(provider, product.url)
    agent.turn()
    old = agent.answer(SEARCH_HITS)
    folded = agent.turn().results[old]
    new = agent.answer(search_hits("other"))
    agent.extra_headers["x-context-guru-bypass"] = "true"
    assert agent.turn().results == {old: folded, new: search_hits("other")}
    assert EXPAND_TOOL not in Agent(provider, product.url, headers=agent.extra_headers).turn().tools


@pytest.mark.parametrize(("names", "folded"), [("format", False), ("format,searchfold", True), ("no-such-thing", True)])
def test_a_header_chooses_this_requests_components(product, provider, names, folded):
    agent = Agent(provider, product.url, headers={"x-context-guru-pipeline": names})
    agent.turn()
    call = agent.answer(SEARCH_HITS)
    assert (agent.turn().results[call] != SEARCH_HITS) is folded


@pytest.mark.parametrize("dialect", DIALECTS)
def test_compact_returns_the_body_and_expand_the_original(product, provider, dialect):
    agent = Agent(provider, None, dialect)
    for output in (long_log(), "ok"):
        agent.turn()
        agent.answer(output)
    asked, session = len(provider.requests), {"x-context-guru-session": agent.session}
    query = {"provider": agent.client.provider}
    compacted = product.http.post("/compact", params=query, json=agent.body(), headers=session)
    marker = MARKER.search(compacted.text)[1]
    assert compacted.json()["tools"] == agent.body()["tools"]
    assert product.http.get("/expand", params={"id": marker}, headers=session).text == long_log()
    assert product.http.get("/expand", params={"id": marker, "session": "another"}).status_code == 404
    assert len(provider.requests) == asked


def test_compact_takes_a_preset_and_returns_what_it_cannot_parse(product, provider):
    agent = Agent(provider, None, "chat")
    agent.turn()
    agent.answer(long_log())
    assert product.http.post("/compact?preset=safe", json=agent.body()).json() == agent.body()
    assert product.http.post("/compact", content=b"{nonsense").content == b"{nonsense"
    assert product.http.get("/compact").status_code == 405
    assert product.http.get("/expand").status_code == 400


def test_observe_mode_forwards_the_exact_bytes_and_reports_only_potential(provider):
    with Product("--preset", "codesafe", "--mode", "observe", "--dashboard", upstream=provider.url) as product:
        agent = Agent(provider, product.url)
        for output in (long_log(), SEARCH_HITS, "ok"):
            turn = agent.turn()
            assert turn.received[0].raw == turn.sent
            agent.answer(output)
        stats = product.wait_for("/stats", lambda stats: stats["observe_hypothetical_requests"] == 3)
        assert (stats["saved_tokens"], stats["sync_enforced"], stats["components"]) == (0, 0, {})
        assert stats["potential_components"]["collapse"]["acted"] == 2
        assert stats["potential_savings_pct"] > 50
        assert stats["observe_queue"] == {"queued": 3, "pending": 0, "processed": 3, "dropped": 0, "errors": 0}
        assert product.wait_for("/api/stats", lambda totals: totals["requests"] == 3)["total_saved_usd"] == 0
