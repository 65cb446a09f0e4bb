"""One figure for each word, wherever it is read, and a way from each figure to its requests."""

import csv
import io
import json
import random
import re
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect
from pytest import approx

from proxy.usage import Usage
from tests.support.agent import Agent
from tests.support.outcomes import now_ms, observed, outcome, ping, traffic
from tests.support.product import Product
from tests.support.provider import refuse, write_prices

FILTERS = {
    "provider": ["anthropic", "openai"],
    "project": ["shop", "billing"],
    "q": ["SONNET", "infra"],
    "component": ["collapse"],
    "acted": ["collapse"],
    "gate": ["collapse:below_min_tokens"],
    "reason": ["compacted", "found_nothing"],
    "cache": ["hit", "ttl_expiry"],
    "stop_reason": ["tool_use", "end_turn"],
}
RAISED = "0a1b2c3d-1111-4222-8333-444455556666"


def history():
    """What the server is given, in a process of its own."""
    hour = {"lengthened": True, "cache_ttl": "ephemeral_1h", "dollars": {"keepalive_saved_usd": -0.045}}
    rows = traffic(sessions=7, hours=6, trouble=0.25, content=False)
    return [
        *rows,
        replace(ping(kind="manual_ping"), session_id=rows[-1].session_id),
        outcome(session_id=RAISED, usage=Usage(cache_write=20_000, cache_write_1h=20_000), **hour),
        observed(session_id="watched", uncompressed_reason="bypassed"),
    ]


@pytest.fixture(scope="module")
def product(upstream, tmp_path_factory):
    env = {"MODEL_PRICES": write_prices(tmp_path_factory.mktemp("prices")), "PYTHONPATH": Path(__file__).parents[2]}
    with Product("--dashboard", upstream=upstream.url, env=env) as product:
        imports = "from dashboard.capture.writer import write; from tests.browser.test_figures import history"
        done = product.run("context-guru", "shell", "--no-imports", "-c", f"{imports}; write(history())")
        assert done.returncode == 0, done.stderr
        yield product


def random_filters(seed):
    rng = random.Random(seed)
    chosen = {name: rng.choice(FILTERS[name]) for name in rng.sample(list(FILTERS), rng.randint(1, 2))}
    return chosen | ({"since": now_ms() - rng.randint(2, 5) * 3_600_000} if rng.random() < 0.5 else {})


def money(rows):
    return [sum(float(row[name] or 0) for row in rows) for name in ("spent_usd", "total_saved_usd")]


def dollars(text):
    return float(re.search(r"-?\$[\d.]*\d", text.replace("\N{MINUS SIGN}", "-"))[0].replace("$", ""))


def tile(page, label):
    found = page.locator(".tile", has=page.locator("dt").get_by_text(label, exact=True))
    return dollars(found.locator(".figure").inner_text())


@pytest.mark.parametrize("seed", range(12))
def test_every_report_and_export_has_the_same_spent_and_saved(product, seed):
    filters = random_filters(seed)
    stats, strategy = product.get("/api/stats", **filters), product.get("/api/keepalive", **filters)
    assert stats["requests"], filters

    for table in ("requests", "sessions", "series", "breakdown"):
        exported = product.http.get(f"/api/{table}", params=filters | {"format": "csv", "dim": "stop_reason"}).text
        assert money(list(csv.DictReader(io.StringIO(exported)))) == approx(money([stats])), (table, filters)
    assert strategy["net_usd"] == approx(stats["savings"][0]["usd"])
    assert strategy["ping_usd"] + stats["cost_usd"] + stats["cg_llm_cost_usd"] == approx(stats["spent_usd"])
    assert product.get("/api/requests", **filters)["total_requests"] == stats["requests"]
    if "stop_reason" not in filters:
        for group in product.get("/api/breakdown", dim="stop_reason", **filters)["groups"]:
            assert money([product.get("/api/stats", stop_reason=group["key"], **filters)]) == approx(money([group]))


def test_status_and_metrics_have_them_too(product):
    status = json.loads(product.run("context-guru", "status", "--json", "--url", product.url).stdout)
    assert money([status["total"]]) == approx(money([product.get("/api/stats")]))

    month = datetime.now(UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    scraped = dict(re.findall(r"^cg_(spent|saved)_usd (\S+)", product.http.get("/metrics").text, re.MULTILINE))
    stats = product.get("/api/stats", since=int(month.timestamp() * 1000))
    assert [float(scraped["spent"]), float(scraped["saved"])] == approx(money([stats]))


@pytest.mark.parametrize("seed", [0, 5])
def test_every_tab_shows_them(visit, product, seed):
    filters = random_filters(seed)
    stats, dashboard = product.get("/api/stats", **filters), visit(product)
    query = urlencode({name.replace("since", "from"): value for name, value in filters.items()})
    expected = approx(money([stats]), abs=0.0051)

    page = dashboard.open(f"#overview?{query}")
    headline = [page.locator(f".headline {part}").first.inner_text() for part in ("p", ".amount")]
    assert [dollars(text) for text in headline] == expected
    if not page.locator(".disclosure[open] .tile").count():
        page.get_by_text("Detailed diagnostics").click()
    assert [tile(page, "Spent"), tile(page, "Saved")] == expected
    walk = [dollars(text) for text in page.locator(".panel").filter(has_text="to yours").locator("b").all_inner_texts()]
    assert walk[-2:] == expected
    assert sum(walk[:-2]) == approx(walk[-2], abs=0.005 * len(walk))

    dashboard.open(f"#usage?{query}")
    assert [tile(page, "Spent"), tile(page, "Saved")] == expected
    dashboard.open(f"#sessions?{query}")
    sums = [sum(map(dollars, dashboard.column("Sessions", name))) for name in ("Spent", "Saved")]
    assert sums == approx(money([stats]), abs=0.005 * stats["sessions"])
    dashboard.open(f"#keepalive?{query}")
    shown = tile(page, "Saved by the cache strategy") if page.get_by_text("Rewrites avoided").count() else 0
    assert shown == approx(stats["savings"][0]["usd"], abs=0.0051)


def test_a_step_and_each_of_its_reasons_open_just_their_requests(visit, product):
    step = product.get("/api/components")["components"][0]
    dashboard = visit(product)
    page = dashboard.open("#components")
    explained = page.locator(".steps > li", has_text="collapse").first
    expect(explained).to_contain_text("May lose: the middle of a very long output.")

    explained.get_by_role("link", name="It acted on").press("Enter")
    expect(page.locator(".pager")).to_contain_text(f": {step['acted']} requests and")
    dashboard.open("#components")
    explained.get_by_role("link", name="The text was too short to be worth it").press("Enter")
    expect(page.locator(".pager")).to_contain_text(f": {step['gates']['below_min_tokens']} requests and")
    expect(page.locator(".chips")).to_contain_text("collapse: The text was too short")


def test_a_request_names_what_a_pause_cost_and_the_lifetime_that_we_raised(visit, product):
    dashboard = visit(product)
    listed = product.get("/api/requests", cache="ttl_expiry", provider="anthropic")["requests"]
    late = next(row for row in listed if row["kind"] == "request")
    drawer = dashboard.open(f"#requests?req={late['id']}").get_by_role("dialog")
    expect(drawer).to_contain_text(re.compile(r"A pause of \d min cost \$.*avoided with 1 ping for \$"))

    [raised] = product.get("/api/requests", session=RAISED[:8])["requests"]
    dashboard.open(f"#requests?req={raised['id']}")
    expect(drawer).to_contain_text("1 hour, raised by context-guru")
    expect(drawer).to_contain_text("the 1-hour lifetime that we asked for$0.0450")
    expect(drawer.locator(".panel", has_text="What the agent asked for")).not_to_contain_text("1 hour")
    page = dashboard.open(f"#keepalive?session={RAISED[:8]}")
    assert [tile(page, "Rewrites avoided"), tile(page, "Spent on the 1-hour lifetime")] == approx([0, 0.045], abs=0.006)


def test_the_overview_says_what_became_of_requests_and_which_scope_a_figure_has(visit, product, upstream):
    dashboard = visit(product)
    tool = {"name": "wiki", "kind": "skill", "tokens": 9, "projected_usd": 1, "excluded": False, "last_called_ts": 5}
    dashboard.amend("tools", coverage={"captured": 1}, unused=[tool])
    best = {"option": "all", "title": "Leave out 2 tools", "summary": "", "evidence": "", "saved_usd": 900}
    dashboard.amend("adapt/tools", options=[best], recommended="all")
    page = dashboard.open("#overview?session=watched")
    expect(page.locator(".headline")).to_contain_text("over all your history")
    expect(page.get_by_text("each MCP tool and skill that was seen is in use")).to_be_visible()
    page.get_by_text("Detailed diagnostics").click()
    expect(page.locator(".bars", has_text="Observed only")).not_to_contain_text("Bypassed")

    agent = Agent(upstream, product.url)
    upstream.override(refuse(401))
    assert agent.post().status_code == 401
    product.rows(agent.session)
    dashboard.open(f"#overview?session={agent.session}")
    expect(page.locator(".notice.bad")).to_contain_text("Every request failed. The newest got HTTP 401.")
