"""One month's money by team, account, model and project. It reads only the totals, so it outlives retention."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Any

from django.db.models import F
from pydantic import PlainSerializer

from dashboard.access import Viewer
from dashboard.filters import Selection
from dashboard.reports.measures import Sums
from dashboard.reports.totals import Report, Totals
from dashboard.totals.figures import KEPT, TOTALS
from dashboard.totals.periods import Period
from dashboard.totals.reading import TotalsSource

GROUPINGS = ("team", "account", "model", "project")
_PLACES = 8
"""Of a dollar. A spreadsheet keeps 15 digits, so it adds these exactly up to ten million dollars."""
_QUERY = KEPT.only(*TOTALS.names, "subscription_requests", "unpriced_model_calls")

Dollars = Annotated[Decimal, PlainSerializer(float, return_type=float)]


class Figures(Report):
    requests: int
    unpriced_requests: int
    """Their price is unknown, so they are in neither dollar figure."""
    unpriced_calls: int
    """The same for our pings and model calls."""
    subscription_requests: int
    """A subscription paid for these. Their dollars are what the API would have billed."""
    spent_usd: Dollars | None
    """With our pings and model calls. Null if nothing was priced."""
    saved_usd: Dollars | None
    """The Overview's `total_saved_usd`."""


class Line(Figures):
    """What the report is not grouped by is null."""

    month: str
    team: str | None = None
    """Empty for no team."""
    account: str | None = None
    """Its address."""
    account_id: str | None = None
    model: str | None = None
    project: str | None = None


class MonthlyReport(Report):
    month: str
    since: int
    until: int
    is_over: bool
    months: list[str]
    """Those that have figures, the newest first."""
    by: list[str]
    groupings: list[str]
    """All that this caller may group by."""
    total: Figures
    lines: list[Line]
    """Costliest first. In any grouping they add up to `total`."""


def groupings_for(viewer: Viewer) -> list[str]:
    allowed = {"team": viewer.hosted, "account": viewer.hosted, "project": viewer.reads_projects}
    return [name for name in GROUPINGS if allowed.get(name, True)]


def columns_of(by: Sequence[str]) -> list[str]:
    """Those of the flat table."""
    return ["month", *_key_fields(by), *Figures.model_fields]


def month_of(ts: int) -> str:
    return f"{datetime.fromtimestamp(ts // 1000, UTC):%Y-%m}"


def monthly_report(viewer: Viewer, selection: Selection, month: str, by: Sequence[str], now_ms: int) -> MonthlyReport:
    since = int(datetime.fromisoformat(f"{month}-01T00:00Z").timestamp()) * 1000
    until = Period.MONTH.next_start(since + 1)
    source = TotalsSource(replace(selection, since=since, until=until), by="tenant_id")
    cells = source.by_columns(_QUERY, "tenant_id", "model", "project")
    teams = {stay.tenant: stay.team for stay in viewer.stays() if stay.since <= since < stay.until}
    addresses = viewer.addresses({tenant for tenant, *_ in cells})

    fields, total = _key_fields(by), Counter[str]()
    groups = defaultdict[tuple[str, ...], Counter[str]](Counter)
    for (tenant, model, project), sums in cells.items():
        account = {"team": teams.get(tenant, ""), "account": addresses.get(tenant, ""), "account_id": tenant}
        key, figures = account | {"model": model, "project": project}, _whole_numbers(sums)
        groups[tuple(key[name] for name in fields)].update(figures)
        total.update(figures)

    ranked = sorted(groups.items(), key=lambda group: (-group[1]["spent_usd"], group[0]))
    return MonthlyReport(
        month=month,
        since=since,
        until=until,
        is_over=until <= now_ms,
        months=_months(selection),
        by=list(by),
        groupings=groupings_for(viewer),
        total=Figures(**_figures(total)),
        lines=[Line(month=month, **dict(zip(fields, key, strict=True)), **_figures(sums)) for key, sums in ranked],
    )


def _key_fields(by: Iterable[str]) -> list[str]:
    return [field for name in by for field in ((name, "account_id") if name == "account" else (name,))]


def _whole_numbers(sums: Sums) -> dict[str, int]:
    """Dollars are rounded here alone, at the finest grain, so that every grouping has the same sum."""
    totals = Totals(**sums)
    return {
        "requests": totals.requests,
        "unpriced_requests": totals.unpriced_requests,
        "unpriced_calls": totals.unpriced_pings + sums.get("unpriced_model_calls", 0),
        "subscription_requests": sums.get("subscription_requests", 0),
        "spent_usd": round((totals.spent_usd or 0.0) * 10**_PLACES),
        "saved_usd": round((totals.total_saved_usd or 0.0) * 10**_PLACES),
    }


def _figures(sums: Counter[str]) -> dict[str, Any]:
    found: dict[str, Any] = {name: sums[name] for name in Figures.model_fields}
    unpriced = sums["unpriced_requests"] + sums["unpriced_calls"]
    is_known = not unpriced or sums["requests"] > sums["unpriced_requests"]
    for name in ("spent_usd", "saved_usd"):
        found[name] = Decimal(sums[name]).scaleb(-_PLACES) if is_known or sums[name] else None
    return found


def _months(selection: Selection) -> list[str]:
    starts = TotalsSource(selection).by(KEPT.only("requests"), F("ts"))
    return sorted({month_of(ts) for ts in starts}, reverse=True)
