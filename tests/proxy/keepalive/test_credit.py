import copy
import json

import pytest

from bench.simulator.replies import Call
from proxy.accounting.accountant import Accountant
from tests.support.agent import bash, long_log
from tests.support.idle import BUTTON, Idle

PAUSES = (20, 500, 10, 290, 1000, 30, 5000, 400, 10, 10, 700, 10, 20000)


def play(desk, **settings):
    agent = desk.agent(**settings)
    for number, pause in enumerate(PAUSES):
        desk.turn(agent, "Done." if number % 3 == 1 else bash(), long_log(250, number))
        desk.wait(pause)
    return desk


@pytest.mark.parametrize("strategy", ["auto", "1-hour-always", "adaptive"])
@pytest.mark.parametrize(("preset", "tolerance"), [("off", 1e-9), ("economy", 0.01)])
def test_the_claimed_saving_is_the_difference_of_two_bills(preset, tolerance, strategy):
    direct, proxied = play(Idle(None)).provider.bill, play(Idle(preset, strategy=strategy))
    assert proxied.provider.bill < direct
    assert proxied.claimed == pytest.approx(direct - proxied.provider.bill, abs=tolerance * direct)


def test_a_cache_that_another_session_kept_warm_earns_no_credit():
    desk = Idle(strategy="auto", keepalive_min_prefix_tokens=80_000)
    agent = desk.turn(desk.agent())
    for _ in range(2):
        desk.wait(200)
        desk.turn(desk.agent())
    desk.turn(agent)
    assert desk.requests[-1].usage.cache_read
    assert desk.claimed == pytest.approx(0)


@pytest.mark.parametrize("cache", [{}, {"strategy": "auto"}], ids=["button", "button and strategy"])
@pytest.mark.parametrize(
    ("presses", "back_at"),
    [
        pytest.param((40, 80, 120), None, id="never back"),
        pytest.param((40, 80, 120), 200, id="back in time anyway"),
        pytest.param((250,), 500, id="needed"),
        pytest.param((100, 200, 280), 500, id="needed, pressed three times"),
        pytest.param((100,), 9000, id="cold all the same"),
    ],
)
def test_presses_earn_the_difference_of_two_bills(presses, back_at, cache):
    direct, proxied = Idle(None), Idle(**cache)
    for idle in (direct, proxied):
        agent, start = idle.turn(idle.agent(headers=BUTTON)), idle.clock.now()
        for at in presses if idle is proxied else ():
            idle.wait(start + at - idle.clock.now())
            assert idle.press(agent).saved_usd > 0
        if back_at:
            idle.wait(start + back_at - idle.clock.now())
            idle.turn(idle.turn(agent))
    assert proxied.claimed == pytest.approx(direct.provider.bill - proxied.provider.bill)
    assert (proxied.claimed > 0) == (back_at == 500)


def test_a_kept_prefix_earns_once_when_two_requests_go_on_from_it():
    idle = Idle(strategy="auto")
    agent = idle.turn(idle.agent())
    branch = copy.deepcopy(agent)
    branch.say("Try another way.")
    idle.wait(400)
    idle.turn(agent)
    idle.turn(branch)
    assert [each.money.keepalive_saved_usd > 0 for each in idle.requests] == [False, True, False]
    assert idle.requests[2].cache_miss_reason == "hit"


def marks(desk):
    body = json.loads(desk.received[-1].content)
    blocks = [*body["system"], *body["messages"][-1]["content"]]
    return [block["cache_control"].get("ttl", "5m") for block in blocks if "cache_control" in block]


@pytest.mark.parametrize(
    ("cache", "settings", "expected"),
    [
        ({"strategy": "1-hour-always"}, {}, ["1h", "1h", "1h"]),
        ({"strategy": "1-hour-always"}, {"subagent": "worker"}, ["5m", "5m", "5m"]),
        ({"strategy": "1-hour-always"}, {"cache_ttl": None}, []),
        ({"strategy": "1-hour-head", "head_ttl_min_tokens": 1000}, {}, ["1h", "1h", "5m"]),
        ({"strategy": "1-hour-head"}, {}, ["5m", "5m", "5m"]),
        ({"strategy": "adaptive"}, {"cache_ttl": "1h"}, ["1h", "1h", "1h"]),
    ],
)
def test_marks_are_lengthened_and_never_shortened_added_or_moved(cache, settings, expected):
    desk = Idle(**cache)
    desk.turn(desk.agent(**settings))
    assert marks(desk) == expected


def test_a_tools_input_that_looks_like_a_mark_is_left_alone():
    desk, arguments = Idle("economy", strategy="1-hour-always"), {"cache_control": {"type": "ephemeral"}}
    desk.turn(desk.turn(desk.agent(), Call("Bash", arguments)))
    assert json.loads(desk.received[-1].content)["messages"][1]["content"][-1]["input"] == arguments


def test_an_automatic_mark_is_lengthened_too():
    desk = Idle(strategy="1-hour-always")
    desk.turn(desk.agent(cache_ttl=None, options={"cache_control": {"type": "ephemeral"}}))
    assert desk.requests[0].usage.cache_write_1h == desk.requests[0].usage.prompt


@pytest.mark.parametrize("pause", [900, 5000])
def test_a_backlog_of_accounting_does_not_lose_what_a_warm_cache_saved(pause, monkeypatch):
    def claimed():
        desk = Idle(strategy="adaptive")
        agent = desk.turn(desk.agent())
        desk.wait(pause)
        desk.turn(agent)
        return desk.requests[-1].money.keepalive_saved_usd

    counted = claimed()
    monkeypatch.setattr(Accountant, "outcome", Accountant.without_recount)
    assert claimed() == pytest.approx(counted, rel=0.01)
    assert counted > 0
