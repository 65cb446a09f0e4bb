import math

import pytest
from django.test import Client

from dashboard.cache.idle import idle_gaps
from dashboard.capture.writer import write
from proxy.cachemodel.gaps import Pause
from proxy.usage import Usage
from tests.support.api import STRANGER, fetch, get, metrics_db
from tests.support.idle import Idle
from tests.support.outcomes import RATES, now_ms, outcome

pytestmark = metrics_db
MIDNIGHT = 1_700_006_400_000
PREFIX = 100_000


def conversation(session, seconds, **fields):
    """Each request has the same prompt, and reads it if the one before was within five minutes."""
    for before, at in zip([-math.inf, *seconds], seconds, strict=False):
        hit = at - before <= 300
        reason = "hit" if hit else "ttl_expiry" if at > seconds[0] else "cold_start"
        usage = Usage(cache_read=PREFIX) if hit else Usage(cache_write=PREFIX)
        yield outcome(ts=MIDNIGHT + at * 1000, session_id=session, usage=usage, cache_miss_reason=reason, **fields)


@pytest.fixture
def history():
    write(
        [
            *conversation("a", [0, 20, 520]),
            *conversation("a", [10], model="in-house", rates=None),
            outcome(ts=MIDNIGHT + 260_000, session_id="a", kind="ping"),
        ]
    )


def costs(**params):
    return {result["strategy"]: result["total_usd"] for result in get("kvcache/simulate", **params)["results"]}


def test_idle_time_leaves_out_pings_other_models_and_last_requests(history):
    analysis = get("kvcache")
    expected = {"requests": 4, "conversations": 2, "final_requests": 2, "mean_idle_ms": 260_000, "within_5m_pct": 50}
    assert analysis["cards"].items() >= expected.items()
    assert analysis["coverage"] == {"ttl_unknown": 0, "cost_unknown": 1, "single_request_conversations": 1}
    assert [band["requests"] for band in analysis["idle_bands"]] == [0, 1, 0, 0, 1, 0, 0, 0]


def test_a_successor_is_found_before_the_filters_apply(history):
    for narrowing in (
        {"until": MIDNIGHT + 5000},
        {"until": MIDNIGHT + 5000, "agent": "claude-code", "bucket": "night"},
    ):
        assert [row["idle_ms"] for row in get("kvcache/rows", **narrowing)["rows"]] == [20_000]
    assert get("kvcache/rows", has_next="no")["total"] == 2
    assert get("kvcache/rows", bucket="evening")["total"] == get("kvcache/rows", agent="codex")["total"] == 0


@pytest.mark.parametrize(("order", "expected"), [("asc", [20_000, 500_000]), ("desc", [500_000, 20_000])])
def test_no_idle_time_sorts_last(history, order, expected):
    assert [row["idle_ms"] for row in get("kvcache/rows", sort="idle", dir=order)["rows"]] == [*expected, None, None]


def test_each_policy_is_billed_by_the_cost_model(history):
    in_prefixes = {
        "no-cache": 3,
        "fixed-5m": 2.6,
        "observed-policy": 2.6,
        "fixed-1h": 2.2,
        "keepalive-5m": 1.75,
        "optimal": 1.55,
    }
    assert costs(strategy=",".join(in_prefixes)) == pytest.approx(
        {name: n * PREFIX * RATES.input for name, n in in_prefixes.items()}
    )


def test_edited_prices_are_used_and_can_price_an_unknown_model(history):
    assert costs(mult_w1h=3)["fixed-1h"] == pytest.approx(3.2 * PREFIX * RATES.input)
    assert costs(rate=["claude-sonnet-4-5:1::::", "in-house:2:0:::"])["no-cache"] == pytest.approx(0.5)
    listed, unknown = get("kvcache/pricing", rate="claude-sonnet-4-5:::0.6::")["models"]
    assert (listed["mult_read"], listed["read_usd"], unknown["input"]) == (
        pytest.approx(0.2),
        pytest.approx(0.06),
        None,
    )


@pytest.mark.parametrize(
    "params",
    [
        {"baseline": "optimal"},
        {"baseline": "x"},
        {"rate": "m:1"},
        {"rate": "m:nan::::"},
        {"k": -1},
        {"mult_read": "nan"},
        {"ttl": "2h"},
    ],
)
def test_a_bad_parameter_is_refused_by_name(params):
    response = fetch("kvcache/simulate", params)
    assert response.status_code == 400
    assert next(iter(params)) in response.json()["error"]


def test_every_route_answers_with_no_history():
    for path in ("", "/sessions", "/live"):
        get(f"keepalive{path}")
    for path in ("", "/rows", "/simulate", "/pricing"):
        get(f"kvcache{path}")
    assert get("keepalive/recommend")["verdict"] == "too_little_data"
    assert get("cachestate", session="nobody")["none"]


@pytest.mark.parametrize(
    ("pause", "provider", "verdict"), [(500, "anthropic", "on"), (20_000, "anthropic", "off"), (500, "openai", "off")]
)
def test_the_forecast_follows_the_pauses_of_threads_that_can_be_kept(pause, provider, verdict):
    write(
        [each for number in range(6) for each in conversation(f"s{number}", [0, pause, 2 * pause], provider=provider)]
    )
    assert get("keepalive/recommend")["verdict"] == verdict


def test_past_pauses_are_one_tenants_own(history):
    assert idle_gaps("local", now_ms() / 1000).seconds == {Pause(True, "own_tool"): [20, 500, math.inf, math.inf]}
    assert not idle_gaps("another", now_ms() / 1000).seconds


def test_the_ledger_names_winners_and_losers_and_agrees_with_the_totals():
    desk = Idle(strategy="auto", keepalive_wait_plan=False)
    winner, loser = desk.turn(desk.agent()), desk.turn(desk.agent(words=2000))
    desk.wait(500)
    desk.turn(winner)
    write(desk.outcomes)
    ledger, state = get("keepalive"), get("cachestate", session=winner.session)
    assert (ledger["pings"], ledger["misses_avoided"], ledger["winners"], ledger["losers"]) == (4, 1, 1, 1)
    assert ledger["worst_session"]["session_id"] == loser.session
    assert ledger["net_usd"] == pytest.approx(desk.claimed) == get("stats")["total_saved_usd"]
    assert state["money"]["main"]["saved_usd"] == state["threads"][0]["saved_usd"] == pytest.approx(ledger["won_usd"])
    assert (state["pingable"], state["ping_reason"]) == (False, "no entry")
    assert state["next_cold_usd"] == state["rewrite_usd"] == pytest.approx(12.5 * state["next_warm_usd"])
    assert get("stats", lean=1, session=winner.session)["keepalive_pings"] == 2


def test_an_unpriced_model_has_no_next_cost():
    write([outcome(rates=None)])
    assert not {"next_warm_usd", "next_cold_usd"} & get("cachestate", session="session-1").keys()


def test_a_press_reaches_only_the_callers_own_sessions():
    write([outcome(session_id="mine"), outcome(session_id="theirs", tenant_id="another")])

    def press(session, **extra):
        response = Client().post("/api/me/cache/ping?tenant=another", {"session": session}, "application/json", **extra)
        return response.status_code, response.json()["error"]

    assert [press("theirs"), press("mine")] == [(404, "unknown session"), (409, "not held")]
    assert press("mine", **STRANGER)[0] == 403


@pytest.mark.parametrize(
    ("sessions", "pings", "days_later", "losing"),
    [(10, 2, 1, True), (9, 2, 1, False), (10, 0, 1, False), (10, 2, 31, False)],
)
def test_an_account_falls_back_while_many_recent_sessions_have_lost(sessions, pings, days_later, losing):
    for number in range(sessions):
        ping = outcome(ts=MIDNIGHT + 280_000, session_id=f"s{number}", kind="ping", usage=Usage(cache_read=PREFIX))
        write([*conversation(f"s{number}", [0]), *[ping] * pings])
    assert idle_gaps("local", MIDNIGHT / 1000 + days_later * 86400).losing == losing


def test_one_session_that_gained_much_outweighs_many_that_lost_a_little():
    desk = Idle(strategy="adaptive")
    for number in range(10):
        desk.turn(desk.agent(prompt=f"Task {number}", words=1500 + number * 20))
    write(desk.outcomes)
    assert idle_gaps("local", desk.clock.now() + 1).losing
    desk.outcomes.clear()
    agent = desk.turn(desk.agent(words=9000))
    for _ in range(3):
        desk.wait(900)
        desk.turn(agent)
    write(desk.outcomes)
    assert not idle_gaps("local", desk.clock.now() + 1).losing


def test_one_shot_runs_are_kept_apart_from_a_persons_habits():
    write([*conversation("a", [0, 20], one_shot=True), *conversation("b", [0, 500])])
    assert idle_gaps("local", now_ms() / 1000).seconds == {
        Pause(False, "own_tool"): [20, math.inf],
        Pause(True, "own_tool"): [500, math.inf],
    }


def test_a_lifetime_of_thirty_minutes_is_named_so():
    write([*conversation("a", [0], provider="openai", model="gpt-5.6"), *conversation("b", [0])])
    assert {group["key"] for group in get("kvcache")["by_ttl"]} == {"automatic_30m", "ephemeral_5m"}
    assert [row["session_id"] for row in get("kvcache/rows", ttl="automatic_30m")["rows"]] == ["a"]


def test_the_policies_that_are_strategies_can_be_chosen():
    assert {arm["name"] for arm in get("kvcache/simulate")["arms"] if arm["can_be_chosen"]} == {"auto", "adaptive"}
