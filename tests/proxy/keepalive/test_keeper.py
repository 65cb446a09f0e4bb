import copy
import json

import pytest
from cryptography.exceptions import InvalidTag

from bench.simulator.apis.anthropic import Messages
from bench.simulator.cache import PromptCache
from bench.simulator.replies import Call
from proxy.keepalive import holds
from proxy.keepalive.pings import PingAnswer
from proxy.keepalive.state import PingRefused
from proxy.ledger.database import DatabaseStore
from tests.support.agent import bash, long_log
from tests.support.idle import BUTTON, Idle

DAY = 86400


def offsets(desk):
    return [(ping.ts - desk.requests[-1].ts) / 1000 for ping in desk.pings]


def refusal(desk, agent):
    with pytest.raises(PingRefused) as refused:
        desk.press(agent)
    return refused.value.status, str(refused.value)


def test_a_ping_is_the_forwarded_request_with_no_output():
    desk = Idle("economy", strategy="auto")
    agent = desk.turn(desk.turn(desk.agent(headers=BUTTON), output=long_log()))
    desk.wait(241)
    request, ping = desk.received[-2:]
    assert "<<cg:" in request.content.decode()
    assert json.loads(ping.content) == json.loads(request.content) | {"max_tokens": 0, "stream": False}
    assert ping.headers == request.headers
    assert (desk.pings[0].usage.cache_write, desk.pings[0].session_id) == (0, agent.session)
    assert desk.pings[0].money.cost_usd == pytest.approx(desk.provider.charges[-1].usd)


@pytest.mark.parametrize(
    ("replies", "count"),
    [
        ([bash()], 8),
        ([bash(), "Done."], 3),
        ([Call("AskUserQuestion", {})], 3),
        ([Call("Bash", {"run_in_background": True}), "Started."], 5),
        ([Call("SendMessage", {}), "Sent."], 2),
        ([Call("StructuredOutput", {})], 0),
        (["Hello."], 0),
    ],
)
def test_what_a_thread_waits_for_sets_its_pings(replies, count):
    desk = Idle(strategy="auto")
    agent = desk.agent()
    for reply in replies:
        desk.turn(agent, reply)
    assert desk.state(agent).pings_left == count
    desk.wait(DAY)
    assert offsets(desk) == [240 * (number + 1) for number in range(count)]
    assert not desk.keeper.holds


@pytest.mark.parametrize(
    ("settings", "expected"), [({"cache_ttl": "1h"}, [3540]), ({"dialect": "responses"}, [1680, 3360])]
)
def test_a_longer_lifetime_has_its_own_schedule(settings, expected):
    desk = Idle(strategy="auto")
    desk.turn(desk.agent(**settings))
    desk.wait(DAY)
    assert offsets(desk) == expected
    assert all(ping.usage.cache_read and not ping.usage.cache_write for ping in desk.pings)


@pytest.mark.parametrize(
    ("cache", "counts"),
    [({"keepalive_human_waits": False}, [8, 0]), ({"keepalive_predictor": "stop-reason-gated"}, [0, 3])],
)
def test_settings_can_rule_out_a_kind_of_wait(cache, counts):
    desk = Idle(strategy="auto", **cache)
    agent = desk.agent()
    assert [desk.state(desk.turn(agent, reply)).pings_left for reply in (bash(), "Done.")] == counts


def test_each_thread_has_its_own_clock_and_a_side_request_moves_none():
    desk = Idle(strategy="auto")
    main, start = desk.turn(desk.agent()), desk.clock.now()
    desk.wait(100)
    desk.turn(desk.agent(session=main.session, subagent="worker", prompt="Find the test."))
    desk.turn(desk.agent(session=main.session, tools=[], prompt="Name this session."), "A title")
    desk.wait(300)
    assert [(ping.thread, ping.ts / 1000 - start) for ping in desk.pings] == [("", 240), ("a:worker", 340)]


@pytest.mark.parametrize(
    ("reason", "cache", "settings"),
    [
        ("not opted in", {"strategy": "none"}, {}),
        ("not opted in", {}, {"headers": {"x-context-guru-bypass": "true"}}),
        ("not opted in", {"mode": "observe"}, {}),
        ("not opted in", {}, {"headers": {"authorization": "Bearer sk-ant-oat01-x"}}),
        ("below limits", {"keepalive_min_prefix_tokens": 80_000}, {}),
        ("over budget", {"keepalive_max_usd_per_ping": 0.0001}, {}),
        ("too large", {}, {"options": {"metadata": {"user_id": "x" * (8 << 20)}}}),
        ("unsupported", {}, {"options": {"thinking": {"type": "enabled", "budget_tokens": 1024}}}),
        ("unsupported", {}, {"options": {"resumption": {"type": "enabled", "token": "t"}}}),
        ("unsupported", {}, {"options": {"fallback_credit_token": "t"}}),
        ("unsupported", {}, {"dialect": "chat"}),
        ("unsupported", {}, {"dialect": "responses", "model": "gpt-5"}),
        ("unsupported", {}, {"model": "glm-5"}),
    ],
)
def test_a_thread_that_fails_a_gate_is_not_held_and_says_why(reason, cache, settings):
    desk = Idle(**{"strategy": "auto"} | cache)
    agent = desk.turn(desk.agent(**settings))
    assert (desk.state(agent).reason, len(desk.keeper.holds)) == (reason, 0)
    assert refusal(desk, agent) == (409, "over budget" if reason == "over budget" else "not held")
    desk.wait(DAY)
    assert len(desk.received) == 1


@pytest.mark.parametrize("step", ["compaction", "fallback_message"])
def test_a_request_that_the_provider_compacted_or_gave_to_another_model_is_not_repeated(step, monkeypatch):
    desk, reply = Idle(strategy="auto"), Messages.reply

    def with_step(*arguments):
        document = reply(*arguments)
        document["usage"]["iterations"] = [document["usage"] | {"type": step, "model": "claude-opus-4-8"}]
        return document

    monkeypatch.setattr(Messages, "reply", with_step)
    assert desk.state(desk.turn(desk.agent())).reason == "unsupported"


def test_a_subscription_is_pinged_after_its_own_opt_in():
    desk = Idle(strategy="auto", keepalive_subscription=True)
    desk.turn(desk.agent(headers={"authorization": "Bearer sk-ant-oat01-x"}))
    desk.wait(241)
    assert desk.pings[0].subscription


def test_a_forced_tool_is_pinged_for_one_token():
    desk = Idle(strategy="auto")
    desk.turn(desk.agent(options={"tool_choice": {"type": "any"}}))
    desk.wait(241)
    assert (desk.pings[0].status, desk.pings[0].usage.output_tokens, desk.pings[0].usage.cache_write) == (200, 1, 0)


def test_a_laptop_that_wakes_from_sleep_sends_no_late_ping():
    desk = Idle(strategy="auto")
    agent = desk.turn(desk.agent())
    desk.clock.advance(310)
    assert refusal(desk, agent) == (409, "cold")
    desk.wait(DAY)
    assert (len(desk.received), desk.state(agent).reason) == (1, "stopped")


@pytest.mark.parametrize("seconds", [-3600, 3600])
def test_after_the_clock_is_set_no_ping_is_sent_that_could_be_late(seconds):
    desk = Idle(strategy="auto")
    agent = desk.turn(desk.agent())
    desk.clock.jump(seconds)
    desk.wait(DAY)
    assert len(desk.received) == 1
    desk.turn(agent)
    desk.wait(300)
    assert len(desk.pings) == 1


def test_a_ping_that_writes_stops_its_thread_and_is_a_loss():
    desk = Idle(strategy="auto")
    agent = desk.turn(desk.agent())
    desk.provider.cache = PromptCache()
    desk.wait(250)
    assert (desk.state(agent).reason, refusal(desk, agent)) == ("stopped", (409, "not held"))
    desk.wait(DAY)
    assert desk.claimed == pytest.approx(-desk.provider.charges[1].usd)
    assert (len(desk.pings), desk.keeper.statistics()["wrote_instead_of_read"]) == (1, 1)


@pytest.mark.parametrize(
    ("status", "sent", "reason"), [(429, 8, "pings used"), (529, 8, "pings used"), (400, 1, "stopped")]
)
def test_a_busy_provider_is_tried_at_the_next_slot_and_a_refusal_ends_the_hold(status, sent, reason):
    desk = Idle(strategy="auto", keepalive_idle_seconds=100)
    agent = desk.turn(desk.agent())
    desk.faults.append(status)
    desk.wait(DAY)
    assert (len(desk.pings), desk.state(agent).reason) == (sent, reason)
    assert (desk.pings[0].status, desk.pings[0].money.cost_usd) == (status, 0)


@pytest.mark.parametrize(("faults", "other_key_too"), [([401], False), ([403], False), ([400] * 3, True)])
def test_refusals_suspend_pings_for_an_hour(faults, other_key_too):
    desk = Idle(strategy="auto")
    for status in faults:
        agent = desk.turn(desk.agent())
        desk.faults.append(status)
        desk.wait(241)
    assert desk.state(desk.turn(agent)).reason == "unavailable"
    assert desk.state(desk.turn(desk.agent(key="sk-other"))).reason == ("unavailable" if other_key_too else "")
    desk.wait(3600)
    assert desk.state(desk.turn(agent)).reason == ""


def test_a_ping_that_times_out_is_booked_at_its_expected_cost():
    desk = Idle(strategy="auto")
    desk.turn(desk.agent())
    desk.clock.advance(240)
    (ping,) = desk.keeper.due()
    desk.keeper.settle(ping, PingAnswer(504, may_be_billed=True))
    expected = desk.requests[0].usage.cache_write * desk.requests[0].money.rates.cache_read
    assert (desk.pings[0].money.cost_usd, desk.pings[0].token_accounting) == (pytest.approx(expected), "partial")


def test_a_ping_that_a_request_overtakes_is_booked_and_leaves_the_new_hold_alone():
    desk = Idle(strategy="auto")
    agent = desk.turn(desk.agent())
    desk.clock.advance(240)
    (ping,) = desk.keeper.due()
    assert desk.keeper.claim(ping)
    desk.turn(agent)
    desk.keeper.settle(ping, PingAnswer(400))
    assert (len(desk.pings), desk.state(agent).reason, desk.state(agent).pings_left) == (1, "", 8)


def test_a_press_reads_the_cache_once_in_thirty_seconds():
    desk = Idle()
    agent = desk.turn(desk.agent(headers=BUTTON))
    desk.wait(100)
    pinged, rates = desk.press(agent), desk.requests[0].money.rates
    assert (pinged.cache_read, pinged.cache_write) == (desk.requests[0].usage.cache_write, 0)
    assert pinged.saved_usd == pytest.approx(pinged.cache_read * (rates.cache_write - rates.cache_read))
    assert (pinged.warm_until_ms, desk.pings[0].kind) == ((desk.clock.now() + 300) * 1000, "manual_ping")
    desk.wait(29)
    assert refusal(desk, agent) == (429, "too soon")
    desk.wait(2)
    assert desk.press(agent)


@pytest.mark.parametrize(("ttl", "seconds"), [("5m", 300), ("1h", 3540)])
def test_pressing_never_keeps_a_credential_held(ttl, seconds):
    desk = Idle()
    agent = desk.turn(desk.agent(headers=BUTTON, cache_ttl=ttl))
    (hold,) = desk.keeper.holds
    desk.wait(seconds - 10)
    desk.press(agent)
    desk.wait(11)
    assert (desk.state(agent).reason, refusal(desk, agent), len(desk.pings)) == ("expired", (409, "not held"), 1)
    with pytest.raises(InvalidTag):
        hold.call.open()


def test_a_thread_whose_pings_ran_out_can_be_pressed_until_it_is_let_go():
    desk = Idle(strategy="auto", keepalive_wait_plan=False)
    agent = desk.turn(desk.agent())
    assert desk.state(agent).held_until == desk.clock.now() + 2 * 240 + 300
    desk.wait(600)
    assert desk.press(agent).cache_read
    desk.wait(121)
    assert (desk.state(agent).reason, refusal(desk, agent)) == ("pings used", (409, "not held"))
    desk.wait(300)
    assert refusal(desk, agent) == (409, "cold")


def test_a_thread_never_seen_has_no_entry():
    desk = Idle(strategy="auto")
    assert desk.state(desk.agent()).reason == "no entry"


def test_holds_for_the_button_are_capped_and_give_way_to_planned_ones(monkeypatch):
    monkeypatch.setattr(holds, "MAX_MANUAL_HOLDS", 2)
    monkeypatch.setattr(holds, "MAX_HOLDS", 3)
    desk = Idle(strategy="auto")
    agents = [desk.turn(desk.agent()), *(desk.turn(desk.agent(headers=BUTTON), "Hello.") for _ in range(3))]
    assert [desk.state(agent).reason for agent in agents] == ["", "expired", "", ""]
    desk.turn(desk.agent())
    assert [desk.state(agent).reason for agent in agents] == ["", "expired", "expired", ""]


def test_busy_threads_do_not_push_out_one_that_waits_for_its_ping(monkeypatch):
    monkeypatch.setattr(holds, "MAX_HOLDS", 2)
    desk = Idle(strategy="auto")
    agents = [desk.turn(desk.agent()) for _ in range(4)]
    assert [desk.state(agent).reason for agent in agents] == ["", "", "stopped", "stopped"]


def test_a_release_wipes_one_tenants_holds():
    desk = Idle(strategy="auto")
    agent = desk.turn(desk.agent())
    desk.keeper.release("another")
    assert desk.keeper.holds
    desk.keeper.release(desk.key(agent).tenant)
    assert not desk.keeper.holds


@pytest.mark.django_db(databases=["ledger"], transaction=True)
def test_a_request_on_another_worker_gets_the_credit_and_cancels_the_rest():
    first = Idle(strategy="auto", store=DatabaseStore())
    second = Idle(strategy="auto", store=DatabaseStore(), beside=first)
    agent = first.turn(first.agent())
    first.wait(500)
    second.turn(agent)
    first.wait(DAY)
    (request,) = second.requests
    rates = request.money.rates
    assert (len(first.pings), request.keepalive_pings, len(first.keeper.holds)) == (2, 2, 0)
    assert request.money.keepalive_saved_usd == pytest.approx(
        request.usage.cache_read * (rates.cache_write - rates.cache_read)
    )


@pytest.mark.django_db(databases=["ledger"], transaction=True)
def test_two_workers_that_hold_one_request_ping_it_once():
    first = Idle(strategy="auto", store=DatabaseStore())
    second = Idle(strategy="auto", store=DatabaseStore(), beside=first)
    agent = first.turn(first.agent())
    second.turn(second.agent(session=agent.session))
    first.wait(241)
    second.wait(1)
    assert (len(first.pings), len(second.pings)) == (1, 0)


@pytest.mark.django_db(databases=["ledger"], transaction=True)
def test_two_sessions_with_the_same_messages_can_both_be_pressed():
    desk = Idle(store=DatabaseStore())
    # Only an opening has a record for each session.
    first = desk.turn(desk.agent(headers=BUTTON))
    twins = [first, copy.deepcopy(first)]
    twins[1].session = "twin"
    for agent in twins:
        desk.turn(agent)
        desk.wait(5)
    assert all(desk.press(agent).cache_read for agent in twins)
