"""What the dashboard's database adds to a spending report."""

from collections.abc import Iterator, Sequence

from django.db.models import Max, Min, Q

from bench.history.conversation import Turn
from bench.history.importer import BATCH
from bench.history.spending import Spent
from dashboard.models import Request
from dashboard.reports.measures import IS_TRAFFIC
from dashboard.totals.figures import TOTALS
from dashboard.totals.models import Removal, Total
from dashboard.totals.once import Known, already_counted
from dashboard.totals.periods import BY_ACCOUNT, Period
from proxy.caller import LOCAL_TENANT
from proxy.outcome import Outcome

_NAMES = ("model", "project", "agent")


def by_time(since: int) -> Iterator[Spent]:
    """From the totals, which outlive single requests. Every midnight is the start of a quarter of an hour."""
    totals = Total.objects.filter(tenant_id=LOCAL_TENANT, level=BY_ACCOUNT, period=Period.QUARTER, ts__gte=since)
    for ts, model, project, agent, *values in totals.values_list("ts", *_NAMES, *TOTALS.names).iterator():
        if any(values):
            yield Spent(ts, ts, "", model, project, agent, _known(TOTALS.names, values))


def by_session(since: int) -> Iterator[Spent]:
    """From the single requests that are still stored."""
    rows = Request.objects.filter(tenant_id=LOCAL_TENANT, ts__gte=since)
    for chosen, measures in ((IS_TRAFFIC, TOTALS.traffic), (Q(eventful=True), TOTALS.eventful)):
        aliased = {f"m_{name}": aggregate for name, aggregate in measures.items()}
        groups = rows.filter(chosen).values_list("session_id", *_NAMES).order_by()
        for session, model, project, agent, first, last, *values in groups.annotate(
            first=Min("ts"), last=Max("ts"), **aliased
        ):
            yield Spent(first, last, session, model, project, agent, _known(tuple(measures), values))


def how_counted(recorded: Sequence[tuple[Turn, Outcome]]) -> Iterator[Known]:
    """As an import would find them."""
    for start in range(0, len(recorded), BATCH):
        batch = recorded[start : start + BATCH]
        yield from already_counted([outcome for _, outcome in batch], [turn.digest for turn, _ in batch])


def removed_before() -> int:
    """Single requests from before this instant may be gone."""
    return Removal.objects.filter(tenant_id=LOCAL_TENANT).values_list("before", flat=True).first() or 0


def _known(names: tuple[str, ...], values: list[float | None]) -> dict[str, float]:
    return {name: value for name, value in zip(names, values, strict=True) if value}
