"""The headline is the sum of its parts, in every view."""

from dataclasses import replace

import pytest
from pytest import approx

from bench.holdout.sessions import sessions_of
from contextguru.monitoring.stored_series import StoredSeries
from dashboard.capture.writer import write
from dashboard.filters import Selection
from proxy.savings import LINES
from proxy.usage import Usage
from tests.support.api import get, get_csv, metrics_db
from tests.support.outcomes import RATES, USAGE, model_call, now_ms, observed, outcome, ping, traffic

pytestmark = metrics_db
COST = RATES.cost(USAGE)
PING = RATES.cost(Usage(cache_read=20_000, output_tokens=1))


@pytest.fixture
def history():
    pressed = ping(kind="manual_ping", session_id="session-1-0")
    late = outcome(kind="model_call", session_id="session-1-1", rates=None, components=(), model_calls=(model_call(),))
    outcomes = [*traffic(), pressed, late, observed(session_id="watched")]
    write(outcomes)
    return outcomes


def total(rows, name):
    return sum(row[name] or 0 for row in rows)


def test_the_headline_is_the_true_difference_of_two_bills(history):
    priced = [each for each in history if each.money]
    baseline = sum(each.money.baseline_cost_usd for each in priced if each.kind == "request")
    outside = sum(m.cachesplit_saved_usd + m.decl_filter_usd + m.keepalive_saved_usd for m in (e.money for e in priced))
    spent = sum(each.money.cost_usd for each in priced) + sum(each.cg_llm_cost_usd for each in history)

    stats = get("stats")

    assert (stats["spent_usd"], stats["without_usd"]) == approx((spent, baseline + outside))
    assert stats["total_saved_usd"] == approx(baseline + outside - spent)
    parts = "net_saved_usd", "cachesplit_saved_usd", "keepalive_net_usd", "decl_filter_usd"
    assert stats["total_saved_usd"] == approx(sum(stats[part] for part in parts) + stats["manual_pings"]["saved_usd"])
    assert stats["total_saved_usd"] == approx(total(stats["savings"], "usd"))
    assert stats["tier_costs"]["total_usd"] == approx(stats["cost_usd"])


@pytest.mark.parametrize("filters", [{}, {"provider": "anthropic"}, {"component": "collapse", "reason": "compacted"}])
def test_every_view_adds_up_to_the_headline(history, filters):
    stats = get("stats", **filters)
    views = [get("series", **filters)["buckets"], get("sessions", **filters)["sessions"]]
    views += [get("breakdown", dim=dim, **filters)["groups"] for dim in get("breakdown")["dimensions"]]

    for rows in views:
        for name in (
            "requests",
            "cost_usd",
            "baseline_cost_usd",
            "spent_usd",
            "total_saved_usd",
            "saved",
            "cache_read",
        ):
            assert total(rows, name) == approx(stats[name]), name
    assert views[0][-1]["cumulative_saved_usd"] == approx(stats["total_saved_usd"])
    assert len(views[1]) == stats["sessions"]
    listed = get("requests", limit=500, **filters)["requests"]
    assert total(listed, "total_saved_usd") == approx(stats["total_saved_usd"] + unpriced_calls(listed))


def unpriced_calls(rows):
    """Known model calls on a request whose own saving is unknown."""
    return total([row for row in rows if row["total_saved_usd"] is None], "cg_llm_cost_usd")


def test_the_waterfall_walks_from_the_baseline_to_the_total(history):
    stats = get("stats")
    steps = {step["key"]: step["delta_usd"] for step in stats["waterfall"]}
    keys = list(steps)

    assert sum(steps[key] for key in keys[: keys.index("net")]) == approx(steps["net"])
    assert steps["baseline"] - steps["net"] == approx(steps["net_saved"])
    after_net = keys[keys.index("net_saved") + 1 : keys.index("total_saved")]
    assert steps["net_saved"] - sum(steps[key] for key in after_net) == approx(steps["total_saved"])
    assert steps["total_saved"] == stats["total_saved_usd"]
    assert -steps["compaction"] == approx(total(get("components")["components"], "saved_usd"))
    own = [steps[key] for key in ("marker", "expand_tool", "recovery", "rewrite", "cg_llm")]
    assert min(own) > 0
    assert stats["safety_cost"]["total_usd"] == approx(sum(own))


def test_old_savings_do_not_drift_as_traffic_and_prices_change(history):
    until = now_ms() + 1
    before = get("stats", until=until)
    dearer = replace(RATES, cache_write=1.0)

    write([outcome(ts=until + 5, session_id="session-1-0", removed=900, rates=dearer)])

    assert get("stats", until=until) == before


def test_pings_are_spend_but_not_traffic():
    credited = outcome(dollars={"keepalive_saved_usd": 0.07}, keepalive_pings=2)
    write([ping(), ping(), credited, ping(kind="manual_ping")])

    stats = get("stats")

    assert (stats["requests"], stats["cache_read"], stats["cost_usd"]) == (1, USAGE.cache_read, approx(COST))
    assert (stats["keepalive_pings"], stats["keepalive_misses_avoided"]) == (2, 1)
    assert stats["keepalive_net_usd"] == approx(0.07 - 2 * PING)
    assert stats["manual_pings"] == approx({"count": 1, "ping_usd": PING, "saved_usd": -PING})
    assert stats["spent_usd"] == approx(COST + 3 * PING)
    assert get("requests")["total"] == 4


def test_a_late_model_call_adds_only_its_cost():
    write([outcome(), outcome(kind="model_call", rates=None, components=(), model_calls=(model_call(cost_usd=0.5),))])

    stats = get("stats")

    assert (stats["requests"], stats["unpriced_requests"], stats["cost_usd"]) == (1, 0, approx(COST))
    assert (stats["cg_llm_cost_usd"], stats["total_saved_usd"]) == approx((0.5, -0.5))


def test_an_unknown_price_is_unknown_and_never_zero():
    write([outcome(model="mystery", rates=None, removed=500), outcome()])

    alone, mixed = get("stats", model="mystery"), get("stats")

    assert [alone[name] for name in ("cost_usd", "spent_usd", "total_saved_usd", "total_saved_pct")] == [None] * 4
    assert alone["safety_cost"]["priced"] is False
    assert (mixed["cost_usd"], mixed["unpriced_requests"], mixed["incomplete_rows"]) == (approx(COST), 1, 1)
    assert get("requests", model="mystery")["requests"][0]["cost_usd"] is None


def test_the_providers_own_discount_is_in_no_saving():
    write([outcome()])

    stats = get("stats")

    assert stats["total_saved_usd"] == 0
    assert stats["cache_saved_usd"] == approx(20_000 * 2.7e-6 - 1000 * 0.75e-6)
    assert stats["safety_cost"]["frozen_read_usd"] == approx(20_000 * 0.3e-6)
    assert stats["safety_cost"]["frozen_write_risk_usd"] == approx(20_000 * 3.45e-6)


def test_what_was_only_observed_is_kept_apart():
    write([observed()])

    stats, steps = get("stats"), get("components")

    assert (stats["total_saved_usd"], stats["saved_gross"]) == (0, 0)
    assert (stats["observed_requests"], stats["potential_saved_tokens"]) == (1, 1000)
    assert stats["potential_saved_usd"] == approx(1000 * RATES.cache_write)
    assert steps["components"] == []
    assert steps["potential"][0]["saved_unique"] == 1000


def test_gross_unique_and_replay_are_told_apart():
    start = now_ms()
    write([outcome(ts=start, removed=1000), outcome(ts=start + 1, replayed=1000, expands=1, expand_tokens=300)])
    write([outcome(ts=start + 2, replayed=1000), outcome(ts=start + 3), outcome(ts=start + 4)])

    stats = get("stats")

    assert (stats["saved_gross"], stats["saved_unique"], stats["saved_adjusted"]) == (3000, 1000, 700)
    assert (stats["replay_tokens"], stats["replay_projected_tokens"], stats["replay_realized_pct"]) == (2000, 4000, 50)
    assert (stats["overcount_ratio"], stats["expand_rate"]) == (3, 0.2)
    assert (stats["passthroughs"], stats["uncompressed"]) == (2, {"found_nothing": 2})
    assert {each["key"]: (each["numerator"], each["denominator"]) for each in stats["denominators"]} == {
        "attempted": (3000, 5 * 1010 + 3000),
        "new_input": (1000, 5 * 1010 + 1000),
        "whole_request": (3000, 5 * 21_010 + 3000),
        "unique_whole": (1000, 5 * 21_010 + 3000),
    }


def test_the_new_input_ratio_is_unavailable_without_the_providers_usage():
    write([outcome(usage=Usage(), rates=None, removed=1000)])

    ratio = get("stats")["denominators"][1]

    assert (ratio["key"], ratio["available"], ratio["percent"]) == ("new_input", False, None)


def test_prefix_change_exposure_names_the_misses_that_followed_our_own_edit():
    start, missed = now_ms(), {"cache_miss_reason": "prefix_change"}
    write([outcome(ts=start, removed=50), outcome(ts=start + 1, thread="a:1", **missed)])
    write([outcome(ts=start + 2, **missed), outcome(ts=start + 3, **missed)])

    stats = get("stats")

    assert (stats["prefix_change_requests"], stats["prefix_change_after_mutation"]) == (3, 1)
    assert (stats["prefix_change_cost_all_usd"], stats["prefix_change_cost_usd"]) == approx((3 * COST, COST))
    assert stats["cache_miss"] == {"hit": 1, "prefix_change": 3}


def test_latency_has_a_mean_and_a_95th_percentile():
    write([outcome(cg_latency_ms=ms, upstream_ms=10 * ms) for ms in range(1, 101)])

    stats = get("stats")

    assert (stats["cg_latency_ms_avg"], stats["cg_latency_ms_p95"], stats["upstream_ms_p95"]) == (50.5, 95, 950)


def test_lean_stats_are_one_sessions_totals(history):
    lean, full = get("stats", lean=1, session="session-1-0"), get("stats", session="session-1-0")

    assert "waterfall" not in lean
    assert {"keepalive_pings", "keepalive_ping_usd", "total_saved_usd"} <= set(lean)
    assert lean.items() <= full.items()
    assert "waterfall" in get("stats", lean=1)


def test_an_empty_dashboard_reads_zero():
    stats = get("stats")

    assert (stats["requests"], stats["cost_usd"], stats["total_saved_usd"], stats["first_ts"]) == (0, 0, 0, None)
    assert not any(ratio["available"] for ratio in stats["denominators"])
    assert get("series")["buckets"] == get("sessions")["sessions"] == get("breakdown")["groups"] == []
    assert get("spend/explain")["top_rewrites"] == get("components")["components"] == get("facets")["model"] == []


@pytest.mark.parametrize("line", LINES)
def test_each_line_of_saving_is_in_every_sum(line):
    write([outcome(dollars={line: 0.25}, experiment="e", arm="treatment")])

    stats = get("stats")
    [session] = sessions_of(Selection(tenant=None), "e")
    scraped = {each.name: each.samples for each in StoredSeries().read().families}

    saved = [
        stats["total_saved_usd"],
        total(stats["savings"], "usd"),
        -total([step for step in stats["waterfall"] if not step["total"]], "delta_usd"),
        *(float(get_csv(route)[0]["total_saved_usd"]) for route in ("requests", "sessions", "series", "breakdown")),
        session.without_usd - session.spent_usd,
        scraped["cg_saved_usd"][0].value,
        sum(sample.value for sample in scraped["cg_saving_line_usd"]),
    ]
    assert saved == approx([0.25] * 10)


def test_stats_without_diagnostics_lack_only_those(history):
    quick, full = get("stats", diagnostics=0), get("stats")

    lacking = {name for name in full if quick[name] != full[name]}

    assert lacking == {"self_removed_usd", "total_reduced_usd", "cg_latency_ms_p95", "upstream_ms_p95", "waterfall"}
    assert quick["waterfall"] == full["waterfall"][:-2]
