from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.agent import Agent, bash
from tests.support.product import Product
from tests.support.samples import PYTEST_RUN, SEARCH_HITS

GOLDEN = Path(__file__).with_name("stats_keys.txt")


@pytest.fixture(scope="module")
def product(provider_server):
    provider_server.reset()
    with Product("--preset", "conservative", upstream=provider_server.url) as product:
        agent = Agent(provider_server, product.url, headers={"x-context-guru-pipeline": "format,cmdfilter,searchfold"})
        agent.turn(bash("grep -rn value src"))
        agent.answer(SEARCH_HITS)
        agent.turn(bash("pytest -v"))
        agent.answer(PYTEST_RUN)
        agent.turn(bash("./frobnicate"))
        agent.answer("".join(f"widget {number} was frobnicated\n" for number in range(40)))
        agent.turn("Done.")
        product.billed = provider_server.usage
        product.wait_for("/stats", lambda stats: stats["requests"] == 4)
        yield product


def keys(document, prefix=""):
    for name, value in document.items():
        yield prefix + name
        if name == "extract":
            yield from keys(value, "extract.")
        if name == "components":
            yield from keys(value["cmdfilter"], "components.<name>.")


def test_no_key_is_ever_taken_away(product):
    assert set(GOLDEN.read_text().split()) <= set(keys(product.get("/stats")))


def test_an_edit_counts_once_as_unique_and_on_every_turn_as_gross(product):
    stats = product.get("/stats")
    folded = stats["components"]["searchfold"]
    assert (folded["acted_fresh"], folded["acted_replay"], folded["overcount_ratio"]) == (1, 2, 3)
    assert stats["saved_tokens"] == stats["tokens_before"] - stats["tokens_after"] > stats["saved_tokens_unique"] > 0
    assert 0 < stats["savings_pct"] <= stats["savings_pct_attempted"] <= 100
    assert "format" in stats["top_passthrough"]
    assert stats["components"]["format"]["gates"]["not_json_shaped"] == 3


def test_filters_are_credited_by_name_and_misses_are_ranked(product):
    stats = product.get("/stats")
    assert stats["cmdfilter_filters"]["pytest"]["saved_tokens"] == stats["components"]["cmdfilter"]["saved_tokens"] > 0
    assert {"selector": "$ frobnicate", "count": 1} in stats["cmdfilter_selector_misses"]


def test_a_forwarded_request_is_not_shown_lines_of_output(product):
    stats = product.http.get("/stats", headers={"x-forwarded-for": "203.0.113.9"}).json()
    assert "cmdfilter_selector_misses" not in stats


def test_metrics_agree_with_stats(product):
    families = text_string_to_metric_families(product.http.get("/metrics").text)
    samples = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    stats = product.get("/stats")
    assert samples["cg_requests_total",] == 4
    assert samples["cg_billed_tokens_total", "cache_read"] == stats["cache_read_tokens"] == product.billed.cache_read
    assert samples["cg_component_runs_total", "searchfold", "acted"] == 3
    assert all(name.startswith("cg_") for name, *_ in samples)
