"""Whether a cache strategy is worth having on: each is simulated on the account's history, against none."""

import random
import statistics
from collections import defaultdict
from collections.abc import Hashable
from typing import Literal

from dashboard.cache.costs import Assumptions, Pricer
from dashboard.cache.history import CacheHistory
from dashboard.reports.totals import Report, percent
from proxy.cachemodel.config import STRATEGIES, CacheConfig
from proxy.cachemodel.lifetimes import FIVE_MINUTES
from proxy.cachemodel.policies import POLICIES
from proxy.cachemodel.simulation import Rules, SimulatedBill, SimulatedTurn, simulate

FORECAST = ("adaptive", "auto", "1-ping", "1-hour-always")
MIN_SESSIONS, MIN_PAUSES = 5, 10
_DRAWS = 200


class ForecastOption(Report):
    strategy: str
    description: str
    pings: int
    ping_usd: float
    net_usd: float
    """What it would have saved over the range, against no strategy."""
    net_pct: float | None
    low_usd: float
    """With `high_usd`, a 90% range from drawing the sessions again."""
    high_usd: float


class Forecast(Report):
    verdict: Literal["on", "off", "unclear", "too_little_data"]
    reason: str
    strategy: str | None = None
    """The one to use; `none` if the verdict is off."""
    sessions: int
    long_pauses: int
    """Over five minutes, or with no return."""
    baseline_usd: float | None = None
    options: list[ForecastOption] = []
    """The best first."""


def forecast(history: CacheHistory, now: float) -> Forecast:
    turns = Pricer(Assumptions()).turns(history.rows)
    session_of: dict[Hashable, Hashable] = {row.conversation: row.conversation[:2] for row in history.rows}
    sessions = len({session_of[turn.conversation] for turn in turns})
    pauses = sum((now - turn.at if turn.gap is None else turn.gap) > FIVE_MINUTES for turn in turns)
    if sessions < MIN_SESSIONS or pauses < MIN_PAUSES:
        reason = (
            f"A forecast needs {MIN_SESSIONS} priced sessions ({sessions} so far) "
            f"and {MIN_PAUSES} pauses of over five minutes ({pauses} so far)."
        )
        return Forecast(verdict="too_little_data", reason=reason, sessions=sessions, long_pauses=pauses)
    baseline = _bills(turns, "none", now)
    options = [_option(name, baseline, _bills(turns, name, now), session_of) for name in FORECAST]
    options.sort(key=lambda option: -option.net_usd)
    best = options[0]
    verdict: Literal["on", "off", "unclear"] = "on" if best.low_usd > 0 else "unclear" if best.net_usd > 0 else "off"
    reasons = {
        "on": f"On this history, {best.strategy} saves money across the whole likely range.",
        "unclear": f"On this history, {best.strategy} saves money, but a few sessions decide that, and it could lose.",
        "off": "On this history, no cache strategy would have paid for itself.",
    }
    return Forecast(
        verdict=verdict,
        reason=reasons[verdict],
        strategy="none" if verdict == "off" else best.strategy,
        sessions=sessions,
        long_pauses=pauses,
        baseline_usd=sum(bill.total_usd for bill in baseline.values()),
        options=options,
    )


def _bills(turns: list[SimulatedTurn], strategy: str, now: float) -> dict[Hashable, SimulatedBill]:
    config = CacheConfig(strategy=strategy)
    return simulate(turns, POLICIES[config.policy], Rules(config=config, ends_at=now))


def _option(
    name: str,
    baseline: dict[Hashable, SimulatedBill],
    bills: dict[Hashable, SimulatedBill],
    session_of: dict[Hashable, Hashable],
) -> ForecastOption:
    by_session: dict[Hashable, float] = defaultdict(float)
    for conversation, bill in bills.items():
        by_session[session_of[conversation]] += baseline[conversation].total_usd - bill.total_usd
    saved, draw = list(by_session.values()), random.Random(0)
    low, *_, high = statistics.quantiles((sum(draw.choices(saved, k=len(saved))) for _ in range(_DRAWS)), n=20)
    return ForecastOption(
        strategy=name,
        description=STRATEGIES[name].summary,
        pings=sum(bill.pings for bill in bills.values()),
        ping_usd=sum(bill.ping_usd for bill in bills.values()),
        net_usd=sum(saved),
        net_pct=percent(sum(saved), sum(bill.total_usd for bill in baseline.values())),
        low_usd=low,
        high_usd=high,
    )
