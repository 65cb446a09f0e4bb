"""A figure keeps its meaning under a filter, and leads to the requests behind it."""

from datetime import UTC, datetime

import pytest
from pytest import approx

from dashboard.capture.writer import write
from proxy.usage import Usage
from tests.support.api import STRANGER, get, get_csv, metrics_db
from tests.support.outcomes import RATES, outcome, ping

pytestmark = metrics_db
START = int(datetime(2026, 3, 4, 12, tzinfo=UTC).timestamp() * 1000)
MINUTE = 60_000
PING = RATES.cost(Usage(cache_read=20_000, output_tokens=1))


def test_a_ping_follows_the_request_that_it_served_or_else_the_last():
    write(
        [
            outcome(ts=START, stop_reason="end_turn"),
            ping(ts=START + 4 * MINUTE),
            outcome(ts=START + 5 * MINUTE, thread="a:1", stop_reason="refusal"),
            outcome(ts=START + 8 * MINUTE, removed=900, dollars={"keepalive_saved_usd": 0.07}),
            ping(ts=START + 12 * MINUTE, kind="manual_ping"),
        ]
    )

    for served in ({"stop_reason": "tool_use"}, {"reason": "compacted"}, {"acted": "collapse"}):
        assert get("stats", **served)["cache_strategy_saved_usd"] == approx(0.07 - 2 * PING), served
        assert get("keepalive", **served)["net_usd"] == approx(0.07 - 2 * PING)
        assert [get("requests", **served)[name] for name in ("total", "total_requests")] == [3, 1]
    for others in ({"stop_reason": "max_tokens"}, {"stop_reason": "refusal"}, {"gate": "collapse:below_min_tokens"}):
        assert get("stats", **others)["added_usd"] == 0, others
    groups = {group["key"]: group["added_usd"] for group in get("breakdown", dim="stop_reason")["groups"]}
    assert groups == approx({"tool_use": 2 * PING, "end_turn": 0, "refusal": 0})


def test_what_is_shown_can_be_searched_but_a_hidden_project_cannot():
    write([outcome(session_id="0a1b2c3d-1111-4222-8333-444455556666", project="Orchard"), outcome()])

    assert get("stats", session="0a1b2c3d")["requests"] == get("stats", q="orch")["requests"] == 1
    assert get("stats", STRANGER, q="orch")["requests"] == get("kvcache/rows", STRANGER, q="orch")["total"] == 0
    assert get("stats", STRANGER, q="0a1b")["requests"] == 1


def test_the_premium_of_our_longer_lifetime_is_told_apart_from_the_rewrites_avoided():
    hour = {"lengthened": True, "cache_ttl": "ephemeral_1h"}
    usage = Usage(cache_read=20_000, cache_write=1000, cache_write_1h=1000)
    premium = 1000 * (RATES.cache_write_1h - RATES.cache_write)
    rows = write([outcome(usage=usage, dollars={"keepalive_saved_usd": usd - premium}, **hour) for usd in (0, 0.069)])

    shown = [get(f"requests/{row.id}")["cache"] for row in rows]
    assert [each["premium_usd"] for each in shown] == approx([premium, premium])
    assert [each["avoided_usd"] for each in shown] == approx([0, 0.069])
    assert [get("keepalive")[name] for name in ("avoided_usd", "premium_usd")] == approx([0.069, 2 * premium])


@pytest.mark.parametrize(("minutes", "pings", "hour_usd"), [(6, 1, 0.045), (20, 4, 0.045), (90, 22, None)])
def test_a_rewrite_after_a_pause_gives_its_cost_and_that_of_avoiding_it(minutes, pings, hour_usd):
    late = {"ts": START + minutes * MINUTE, "cache_miss_reason": "ttl_expiry"}
    rows = write([outcome(ts=START, usage=Usage(cache_write=20_000)), outcome(usage=Usage(cache_write=23_000), **late)])

    first, second = (get(f"requests/{row.id}")["cache"]["pause"] for row in rows)

    assert first is None
    assert (second["tokens"], second["usd"]) == approx((20_000, 20_000 * (3.75e-6 - 0.3e-6)))
    assert (second["pings"], second["pings_usd"], second["one_hour_usd"]) == approx((pings, pings * 0.006, hour_usd))


def test_an_export_starts_with_the_screens_columns_and_has_dates_on_the_viewers_clock():
    write([outcome(ts=START, removed=900)])

    [request], [session] = (get_csv(table, tz="Asia/Kolkata") for table in ("requests", "sessions"))

    assert list(request)[:6] == ["time", "session_id", "model", "kind", "spent_usd", "total_saved_usd"]
    assert list(session)[3:5] == ["spent_usd", "total_saved_usd"]
    assert request["time"] == session["started"] == "2026-03-04 17:30:00"
    assert "saved_usd" not in session


@pytest.mark.parametrize("tz", ["UTC", "America/New_York"])
def test_a_week_starts_on_monday(tz):
    write([outcome(ts=START + days * 1440 * MINUTE) for days in (0, 4, 5)])

    weeks = get_csv("series", bucket=7 * 1440 * MINUTE, tz=tz)

    assert [(week["time"], week["requests"]) for week in weeks] == [
        ("2026-03-02 00:00:00", "2"),
        ("2026-03-09 00:00:00", "1"),
    ]


def test_a_sub_agent_that_ended_its_turn_waits_for_nobody():
    write([outcome(thread=thread, stop_reason="end_turn") for thread in ("", "a:1")])

    waits = {each["thread"]: each["waiting_for"] for each in get("keepalive/live")["threads"]}

    assert waits == {"": "human", "a:1": "done"}
