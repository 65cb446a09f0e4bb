"""The cheapest cache policy for each account in each hour of the day, and how those picks do on other days."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

from pydantic import AfterValidator, Field

from dashboard.cache.costs import Assumptions, Pricer
from dashboard.cache.history import CacheHistory, CacheRow
from dashboard.models import HOUR_MS, Request
from dashboard.reports.totals import Report
from proxy.cachemodel.config import CacheConfig
from proxy.cachemodel.policies import OPTIMAL, POLICIES
from proxy.cachemodel.simulation import Rules, SimulatedTurn, simulate
from tenants.services.fields import Label
from tenants.strategies.rules import WeeklySchedule

MIN_REQUESTS = 5
DAY_MS = 24 * HOUR_MS
ENFORCEABLE = {
    "keepalive-5m-once": WeeklySchedule(max_pings=1),
    "keepalive-5m": WeeklySchedule(),
    "stop-reason-gated": WeeklySchedule(predictor_id="stop-reason-gated"),
    "keepalive-1h-once": WeeklySchedule(idle_seconds=3360, max_pings=1, one_hour_always=True),
    "keepalive-1h": WeeklySchedule(idle_seconds=3360, one_hour_always=True),
}
_CHOICES = [name for name in POLICIES if name != OPTIMAL.name]
_USUAL = Assumptions.model_validate({})
Key = tuple[str, int]
"""An account, and an hour of the day in UTC."""


def _possible(name: str) -> str:
    if name not in _CHOICES:
        raise ValueError(f"choose from {', '.join(_CHOICES)}")
    return name


PolicyName = Annotated[str, AfterValidator(_possible)]
Dollars = Annotated[float, Field(ge=-1e12, le=1e12)]


class Pick(Report):
    user: Annotated[str, Field(pattern=r"^[\w-]{1,32}$")]
    hour_utc: int = Field(ge=0, le=23)
    requests: int = Field(ge=0)
    insufficient_data: bool = False
    best_strategy: Annotated[Label, Field(max_length=64)]
    baseline_usd: Dollars = 0
    saving_usd: Dollars
    optimal_saving_usd: Dollars = 0
    """With hindsight: a bound."""
    models: list[Label] = []
    skip_reason: Label = ""
    """Why a campaign that began now would make no strategy of it."""


class Suggestion(Report):
    baseline: PolicyName = "fixed-5m"
    weekdays_included: list[int] = list(range(7))
    min_requests: int = MIN_REQUESTS
    history_days: float | None = Field(None, gt=0, allow_inf_nan=False)
    """From the first request to the last, and at least 1."""
    truncated: bool = False
    """Only the newest requests were read."""
    cells: list[Pick] = Field(max_length=100_000)


class Scored(Report):
    user: str
    hour_utc: int
    best_strategy: str
    train_saving_usd: float
    test_requests: int
    test_saving_usd: float | None
    """Null if the account sent nothing in that hour of the test days."""


class LaterDays(Report):
    baseline: str
    cells: list[Scored]
    """The picks that differ from the baseline."""
    train_saving_usd: float
    test_saving_usd: float
    train_days: float | None
    test_days: float | None
    truncated: bool


@dataclass
class _Hour:
    own: list[CacheRow]
    following: list[CacheRow]
    """Requests of a later hour that end a pause begun in this one: the pings were for them."""

    def turns(self) -> list[SimulatedTurn]:
        rows = sorted(self.own + self.following, key=lambda row: (row.ts, row.id))
        turns, later = Pricer(_USUAL).turns(rows), {row.id for row in self.following}
        for row, turn in zip(rows, turns, strict=True):
            if row.id in later:
                turn.gap = 0
        return turns


def _key(row: CacheRow) -> Key:
    return row.tenant_id, row.ts // HOUR_MS % 24


def _hours(history: CacheHistory) -> dict[Key, _Hour]:
    hours: defaultdict[Key, _Hour] = defaultdict(lambda: _Hour([], []))
    conversations = defaultdict(list)
    for row in history.rows:
        if row.rates:
            hours[_key(row)].own.append(row)
            conversations[row.conversation].append(row)
    for rows in conversations.values():
        for row, following in pairwise(rows):
            if _key(row) != _key(following):
                hours[_key(row)].following.append(following)
    return dict(sorted(hours.items()))


def _cost(turns: list[SimulatedTurn], name: str, now: float) -> float:
    """A policy that can be enforced is billed under the very settings that its strategy would have."""
    if schedule := ENFORCEABLE.get(name):
        policy, rules = POLICIES["auto"], Rules(config=schedule.over(CacheConfig(), wait_plan=False), ends_at=now)
    else:
        policy, rules = POLICIES[name], _USUAL.rules(POLICIES[name], now)
    return sum(bill.total_usd for bill in simulate(turns, policy, rules).values())


def _days(history: CacheHistory) -> float | None:
    return max(1, (history.rows[-1].ts - history.rows[0].ts) / DAY_MS) if history.rows else None


def granting_an_hour() -> set[str]:
    """The models that have been billed a 1-hour write on this service."""
    return set(Request.objects.filter(cache_write_1h__gt=0).order_by().values_list("model", flat=True).distinct())


def can_run(name: str, models: Iterable[str], granting: set[str]) -> bool:
    used = set(models)
    return name in ENFORCEABLE and (not ENFORCEABLE[name].one_hour_always or (bool(used) and used <= granting))


def suggest(history: CacheHistory, baseline: str, now: float, *, enforceable_only: bool) -> Suggestion:
    granting, cells = granting_an_hour(), []
    for (tenant, hour_utc), hour in _hours(history).items():
        turns, models = hour.turns(), sorted({row.model for row in hour.own})
        names = [name for name in ENFORCEABLE if can_run(name, models, granting)]
        # A tie goes to the earlier name: to no change, and then to what can be enforced.
        candidates = dict.fromkeys([baseline, *names, *([] if enforceable_only else _CHOICES)])
        costs = {name: round(_cost(turns, name, now), 9) for name in candidates}
        best = min(costs, key=costs.__getitem__)
        pick = Pick(
            user=tenant,
            hour_utc=hour_utc,
            requests=len(hour.own),
            insufficient_data=len(hour.own) < MIN_REQUESTS,
            best_strategy=best,
            baseline_usd=_cost(_Hour(hour.own, []).turns(), baseline, now),
            saving_usd=costs[baseline] - costs[best],
            optimal_saving_usd=costs[baseline] - _cost(turns, OPTIMAL.name, now),
        )
        cells.append(pick.model_copy(update={"models": models}))
    return Suggestion(
        baseline=baseline, history_days=_days(history), truncated=history.extent["truncated"], cells=cells
    )


def score(picks: Suggestion, unseen: CacheHistory, now: float) -> LaterDays:
    hours, cells = _hours(unseen), []
    for pick in picks.cells:
        if pick.insufficient_data or pick.best_strategy == picks.baseline:
            continue
        hour = hours.get((pick.user, pick.hour_utc), _Hour([], []))
        turns = hour.turns()
        saving = _cost(turns, picks.baseline, now) - _cost(turns, pick.best_strategy, now)
        cells.append(
            Scored(
                user=pick.user,
                hour_utc=pick.hour_utc,
                best_strategy=pick.best_strategy,
                train_saving_usd=pick.saving_usd,
                test_requests=len(hour.own),
                test_saving_usd=saving if turns else None,
            )
        )
    return LaterDays(
        baseline=picks.baseline,
        cells=cells,
        train_saving_usd=sum(cell.train_saving_usd for cell in cells),
        test_saving_usd=sum(cell.test_saving_usd or 0 for cell in cells),
        train_days=picks.history_days,
        test_days=_days(unseen),
        truncated=picks.truncated or unseen.extent["truncated"],
    )
