"""What each policy would have cost on the same history."""

from collections.abc import Sequence
from functools import reduce

from dashboard.cache.costs import Assumptions, Pricer
from dashboard.cache.history import CacheHistory
from dashboard.reports.totals import Report, percent
from proxy.cachemodel.config import STRATEGIES
from proxy.cachemodel.policies import OPTIMAL, POLICIES
from proxy.cachemodel.simulation import SimulatedBill, SimulatedTurn, simulate


class Extent(Report):
    scanned: int
    total: int
    truncated: bool
    """Only the newest `scanned` of `total` requests were read."""


class Arm(Report):
    name: str
    description: str
    hindsight: bool
    """It reads the future, so it is a bound and cannot be a baseline."""
    can_be_chosen: bool
    """It is the cache strategy of that name. The others are only for comparison."""


class PolicyResult(Report):
    strategy: str
    total_usd: float | None
    ping_usd: float | None
    uncached_usd: float | None
    cache_premium_usd: float | None
    """`total_usd` - `uncached_usd`: negative where the cache paid for itself."""
    hits: int
    misses: int
    forced_misses: int
    """First requests and changed prefixes, which no policy can help."""
    pings: int
    hit_rate_pct: float | None


class PolicySaving(Report):
    strategy: str
    absolute_usd: float | None
    """Positive is cheaper than the baseline."""
    percent_usd: float | None
    percent_known: bool


class PolicyComparison(Extent):
    baseline: str
    arms: list[Arm]
    """The whole registry."""
    unknown: list[str]
    """Names that were asked for and are not in it."""
    requests: int
    unpriced_requests: int
    """They are in no result."""
    results: list[PolicyResult]
    savings: list[PolicySaving]


def compare(
    history: CacheHistory, names: Sequence[str], baseline: str, assumptions: Assumptions, now: float
) -> PolicyComparison:
    turns = Pricer(assumptions).turns(history.rows)
    priced = bool(turns) or not history.rows
    chosen = [name for name in POLICIES if not names or name in names or name == baseline]
    results = {name: _result(name, turns, assumptions, now, priced=priced) for name in chosen}
    return PolicyComparison(
        baseline=baseline,
        arms=[
            Arm(name=name, description=each.summary, hindsight=each is OPTIMAL, can_be_chosen=name in STRATEGIES)
            for name, each in POLICIES.items()
        ],
        unknown=[name for name in names if name not in POLICIES],
        requests=len(turns),
        unpriced_requests=len(history.rows) - len(turns),
        results=list(results.values()),
        savings=[_saving(result, results[baseline].total_usd) for result in results.values()],
        **history.extent,
    )


def _result(
    name: str, turns: Sequence[SimulatedTurn], assumptions: Assumptions, now: float, *, priced: bool
) -> PolicyResult:
    policy = POLICIES[name]
    bill = reduce(SimulatedBill.plus, simulate(turns, policy, assumptions.rules(policy, now)).values(), SimulatedBill())
    uncached = sum(turn.uncached_usd for turn in turns)
    dollars = {
        "total_usd": bill.total_usd,
        "ping_usd": bill.ping_usd,
        "uncached_usd": uncached,
        "cache_premium_usd": bill.total_usd - uncached,
    }
    return PolicyResult(
        strategy=name,
        hits=bill.hits,
        misses=len(turns) - bill.hits,
        forced_misses=sum(turn.must_miss for turn in turns),
        pings=bill.pings,
        hit_rate_pct=percent(bill.hits, len(turns)),
        **(dollars if priced else dict.fromkeys(dollars)),
    )


def _saving(result: PolicyResult, baseline: float | None) -> PolicySaving:
    saved = None if baseline is None or result.total_usd is None else baseline - result.total_usd
    share = percent(saved, baseline)
    return PolicySaving(
        strategy=result.strategy, absolute_usd=saved, percent_usd=share, percent_known=share is not None
    )
