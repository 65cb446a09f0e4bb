import math
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dashboard.cache.costs import Assumptions
from proxy.cachemodel.config import CacheConfig
from proxy.cachemodel.gaps import GapLog, IdleGaps, Pause
from proxy.cachemodel.policies import OPTIMAL, POLICIES
from proxy.cachemodel.policies.base import Arrival, IdleThread, Policy
from proxy.cachemodel.simulation import Rules, SimulatedTurn, simulate
from proxy.usage import Rates
from tests.support.agent import bash, prose
from tests.support.idle import ANY_SIZE, Idle

RATES = Rates(1e-6, 5e-6, 0.1e-6, 1.25e-6, 2e-6)
ADAPTIVE = CacheConfig(strategy="adaptive")
steps = st.tuples(
    st.sampled_from([0, 5, 280, 300, 301, 580, 900, 3600, 3700, 7000, 30000]) | st.integers(0, 9000),
    st.integers(0, 300_000),
    st.sampled_from([False, False, False, True]),
    st.sampled_from(["human", "own_tool"]),
)
assumptions = st.builds(
    Assumptions,
    x=st.sampled_from([120, 280, 400]),
    k=st.integers(0, 6),
    hit_refresh=st.booleans(),
    ping_refresh=st.booleans(),
    ping_out=st.sampled_from([0, 1]),
    **dict.fromkeys(("mult_read", "mult_w5m", "mult_w1h"), st.none()),
    rate=st.just([]),
    x1h=st.sampled_from([3360, 4000]),
    ping_in=st.just(0),
)


def turns_of(steps, rates=RATES):
    turns, at = [], 0
    for gap, prefix, forced, wait in steps:
        turns.append(
            SimulatedTurn(
                conversation=0, at=at, gap=gap, rates=rates, prefix=prefix, must_miss=forced, waiting_for=wait
            )
        )
        at += gap
    turns[-1].gap = None
    return turns


def total(turns, policy, rules):
    return sum(bill.total_usd for bill in simulate(turns, policy, rules).values())


@given(st.lists(steps, min_size=1, max_size=12), assumptions, st.sampled_from([0, 0.05, 0.1, 1.5]))
def test_no_policy_beats_optimal(steps, assumed, read):
    turns = turns_of(steps, Rates(1e-6, 5e-6, read * 1e-6, 1.25e-6, 2e-6))
    least = total(turns, OPTIMAL, assumed.rules(OPTIMAL))
    for policy in POLICIES.values():
        assert total(turns, policy, assumed.rules(policy)) >= least - 1e-9, policy.name


@pytest.mark.parametrize("gaps", [(500, 4000), (100, 1100), (3700, 350)])
def test_optimal_is_the_cheapest_of_all_choices(gaps):
    turns = turns_of([(gap, 50_000 * size, False, str(size)) for size, gap in enumerate([*gaps, 0], 1)])
    rules = Assumptions().rules(OPTIMAL)

    def cost(choices):
        lifetimes = iter(lifetime for lifetime, _ in choices)

        class Scripted(Policy):
            def lifetime(self, arrival):
                return next(lifetimes)

            def pings(self, rest):
                return choices[int(rest.waiting_for) - 1][1]

        return total(turns, Scripted("", ""), rules)

    every = product(list(product((0, 300, 3600), range(4))), repeat=3)
    assert total(turns, OPTIMAL, rules) == pytest.approx(min(map(cost, every)))


@pytest.mark.parametrize("ttl", ["5m", "1h"])
@pytest.mark.parametrize("strategy", ["none", "auto", "1-hour-always", "adaptive"])
def test_the_live_keepalive_and_the_simulation_give_the_same_bill(strategy, ttl):
    pauses = [20, 500, 10, 290, 1000, 30, 5000, 400, 10, 3500, 700, 9000, 610, 20]
    desk = Idle(strategy=strategy)
    agent = desk.agent(cache_ttl=ttl)
    for number, pause in enumerate(pauses):
        desk.turn(agent, "Done." if number % 3 == 1 else bash(), prose(300, number))
        desk.wait(pause)
    desk.wait(86400)
    turns = [
        SimulatedTurn(
            conversation=0,
            at=request.ts / 1000,
            gap=gap,
            rates=request.money.rates,
            prefix=request.usage.prompt,
            output=request.usage.output_tokens,
            waiting_for=request.waiting_for,
            asked=3600 if ttl == "1h" else 300,
        )
        for request, gap in zip(desk.requests, [*pauses[:-1], None], strict=True)
    ]
    config = CacheConfig(strategy=strategy, **ANY_SIZE)
    (bill,) = simulate(turns, POLICIES[config.policy], Rules(config=config)).values()
    assert (bill.total_usd, bill.pings) == (pytest.approx(desk.provider.bill), len(desk.pings))


def test_an_hour_does_not_reuse_what_was_cached_for_five_minutes():
    def cost(*lifetimes):
        turns = turns_of([(10, 100_000, False, "human")] * 2)
        for turn, lifetime in zip(turns, lifetimes, strict=True):
            turn.recorded = lifetime
        return total(turns, POLICIES["observed-policy"], Rules(config=CacheConfig()))

    assert [cost(300, 3600), cost(3600, 300)] == pytest.approx([0.125 + 0.2, 0.2 + 0.01])


def pings(seconds, wait="human", lifetime=300, *, losing=False, **more):
    gaps = IdleGaps({Pause(True, "human"): sorted(seconds)}, losing=losing)
    rest = IdleThread(
        config=ADAPTIVE, gaps=gaps, rates=RATES, main=True, lifetime=lifetime, prefix=50_000, waiting_for=wait, **more
    )
    return POLICIES["adaptive"].pings(rest)


def test_adaptive_pings_as_long_as_this_kind_of_wait_has_lasted():
    assert pings([1300] * 200) == 4
    assert pings([math.inf] * 200) == 0
    assert pings([math.inf] * 200, "own_tool") == pings([], "own_tool") > 0


def test_adaptive_pings_a_one_hour_cache_as_the_account_or_the_thread_gives_reason_to():
    assert [pings([5000] * seen + [math.inf] * 20, lifetime=3600) for seen in (0, 1, 10)] == [0, 0, 1]
    assert pings([20_000] * 40, lifetime=3600) == 5
    assert pings([], lifetime=3600, age=7200) > pings([], lifetime=3600, age=600)


def test_adaptive_does_not_ping_for_a_losing_account_or_a_finished_one_shot_run():
    assert pings([1300] * 200, losing=True) == pings([1300] * 200, one_shot=True) == 0
    assert pings([], "own_tool", one_shot=True) > 0


@pytest.mark.parametrize(
    ("user_agent", "attended"),
    [("claude-cli/2.1.358 (external, cli)", True), ("claude-cli/2.1.358 (external, sdk-cli)", False)],
)
def test_a_one_shot_run_costs_what_it_would_without_the_proxy(user_agent, attended):
    bills = []
    for desk in (Idle(None), Idle(strategy="adaptive")):
        desk.turn(desk.turn(desk.agent(headers={"user-agent": user_agent})), "Done.")
        desk.wait(86400)
        bills.append(desk.provider.bill)
    assert (bills[1] > bills[0]) == attended


def test_adaptive_takes_the_hour_only_where_it_pays_and_keeps_a_warm_threads_lifetime():
    def lifetime(gap, **more):
        gaps = IdleGaps({Pause(True, "human"): [5] * 4500 + [gap] * 500}, growth=0.05)
        arrival = Arrival(**{"config": ADAPTIVE, "gaps": gaps, "rates": RATES, "main": True, "asked": 300} | more)
        return POLICIES["adaptive"].lifetime(arrival)

    assert [lifetime(2000), lifetime(10), lifetime(10, asked=3600), lifetime(2000, warm=300)] == [3600, 300, 3600, 300]
    losing = IdleGaps(losing=True)
    assert [lifetime(2000, gaps=losing), lifetime(2000, gaps=losing, warm=3600)] == [300, 3600]


def test_a_pause_is_not_known_before_it_has_ended():
    log, pause = GapLog(), Pause(True, "human")
    for at in (0, 2000):
        log.note("thread", at, 1000, attended=True, waiting_for="human")
    assert log.known_at(1900).seconds == {pause: [math.inf]}
    assert log.known_at(2800).seconds == {pause: [2000, math.inf]}
