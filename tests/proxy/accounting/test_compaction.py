"""The claim against the difference of two simulated bills, for threads that are compacted at different points."""

import pytest

from proxy.cachemodel.compaction import WINDOW_HEADER, best_window
from proxy.ledger.database import DatabaseStore
from proxy.savings import lines_usd
from tests.support.agent import bash, prose
from tests.support.idle import PRICES, Idle
from tests.support.samples import SEARCH_HITS

TOLD = {WINDOW_HEADER: "100000"}
EARLIER = 67_000
COMPACTING = {"x-claude-code-request-class": "compaction"}


def play(*workers, turns, limit, headers=None, words=4000, pause=10, hits=False, by_hand=()):
    """An agent that asks for a summary once its last request was reported at the limit. Workers take turns."""
    idle, headers, summaries = workers[0], headers or {}, 0
    agent = idle.agent(headers=headers)
    for turn in range(turns):
        idle = workers[turn % len(workers)]
        if turn in by_hand or (turn and idle.provider.charges[-1].usage.prompt >= limit):
            agent.extra_headers = headers | COMPACTING
            workers[(turn + 1) % len(workers)].turn(agent, prose(6000))
            summaries += 1
            agent = idle.agent(session=agent.session, prompt=prose(22_000, summaries), headers=headers)
            for step in range(3):
                idle.turn(agent, bash(f"git status {step}"))
        idle.turn(agent, bash(f"make {turn}"), SEARCH_HITS if hits and turn % 2 else prose(words, turn))
        idle.wait(pause)
    return summaries


def claimed(*workers):
    moneys = [(each.kind, each.money) for idle in workers for each in idle.outcomes]
    without = sum(money.baseline_cost_usd + lines_usd(vars(money)) for kind, money in moneys if kind == "request")
    return without - sum(money.cost_usd for _, money in moneys)


def for_the_window(idle):
    return sum(each.money.compact_window_saved_usd for each in idle.requests)


def direct_bill(**how):
    play(direct := Idle(None), **how)
    return direct.provider.bill


def assert_claims_the_difference(bill, *workers):
    assert -0.03 <= (claimed(*workers) - (bill - workers[0].provider.bill)) / bill <= 0.01


@pytest.mark.parametrize("compactions", [1, 2])
def test_edits_that_only_put_off_a_compaction_claim_the_difference_of_two_bills(monkeypatch, compactions):
    monkeypatch.setattr(PRICES, "window", lambda model: 133_000)
    how = {"turns": 30 + 60 * compactions, "limit": 100_000, "words": 2200, "hits": True}

    proxied = Idle("safe")
    assert play(proxied, **how) == compactions

    assert_claims_the_difference(direct_bill(**how), proxied)
    assert for_the_window(proxied) == 0


@pytest.mark.parametrize(
    ("turns", "pause", "strategy"),
    [
        pytest.param(19, 10, "none", id="it ends just after a summary"),
        pytest.param(55, 10, "none", id="the baseline is compacted too"),
        pytest.param(36, 400, "none", id="every pause is a miss"),
        pytest.param(36, 400, "auto", id="a kept cache is worth more on the longer thread"),
    ],
)
def test_a_smaller_window_claims_the_difference_of_two_bills(turns, pause, strategy):
    proxied = Idle(strategy=strategy)
    assert play(proxied, turns=turns, pause=pause, limit=EARLIER, headers=TOLD)

    assert_claims_the_difference(direct_bill(turns=turns, pause=pause, limit=167_000), proxied)
    assert for_the_window(proxied) != 0


@pytest.mark.django_db(databases=["ledger"], transaction=True)
def test_the_count_goes_on_from_one_worker_to_another():
    first = Idle(store=DatabaseStore())
    second = Idle(store=DatabaseStore(), beside=first)
    play(first, second, turns=48, limit=EARLIER, headers=TOLD)

    assert_claims_the_difference(direct_bill(turns=48, limit=167_000), first, second)
    assert max(each.baseline_more_tokens for each in second.requests) > 80_000


@pytest.mark.parametrize(
    "how",
    [
        pytest.param({"limit": 167_000, "headers": TOLD, "turns": 46}, id="it ignores the window"),
        pytest.param({"limit": 167_000, "headers": TOLD, "by_hand": [24]}, id="and the user compacts past it"),
        pytest.param({"limit": EARLIER, "headers": TOLD, "by_hand": [9], "turns": 15}, id="the user compacts first"),
        pytest.param({"limit": EARLIER}, id="the window is the user's own"),
        pytest.param({"limit": EARLIER, "headers": {WINDOW_HEADER: "99999"}}, id="it is out of range"),
    ],
)
def test_a_compaction_that_the_window_did_not_bring_earns_nothing(how):
    proxied = Idle()
    assert play(proxied, **{"turns": 28} | how)
    assert claimed(proxied) == pytest.approx(0, abs=0.001)
    assert proxied.requests[-1].baseline_more_tokens == 0


def test_a_compaction_by_hand_makes_the_two_threads_even_again():
    play(proxied := Idle(), turns=24, limit=EARLIER, headers=TOLD, by_hand=[21])
    more = [each.baseline_more_tokens for each in proxied.requests]
    assert (max(more) > 40_000, more[-1]) == (True, 0)


def test_threads_that_open_large_or_grow_fast_get_a_larger_window_or_none():
    usual, large, fast, huge = (
        best_window(prefix=prefix, growth=growth)
        for prefix, growth in ((30_000, 1500), (100_000, 1500), (30_000, 6000), (200_000, 1500))
    )
    assert usual == 200_000 < min(large, fast)
    assert huge is None
