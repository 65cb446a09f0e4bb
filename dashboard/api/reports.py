"""Routes that add requests up."""

from typing import Annotated, Literal

from django.conf import settings
from django.http import StreamingHttpResponse
from ninja import Query, Router
from ninja.errors import HttpError
from pydantic import BaseModel, Field

from dashboard.access import Scope, ViewerRequest
from dashboard.api.export import Format, csv_response, csv_table
from dashboard.database import snapshot
from dashboard.filters import MAX_TIME_MS, Filters, Instant, Text, select_accounts
from dashboard.projects import require_projects
from dashboard.redaction import short
from dashboard.reports.breakdown import Breakdown, Group, breakdown
from dashboard.reports.components import ComponentFigures, Components, components
from dashboard.reports.facets import facets
from dashboard.reports.habits import Habits, habits
from dashboard.reports.monthly import MonthlyReport, columns_of, groupings_for, month_of, monthly_report
from dashboard.reports.retention import Kept, kept
from dashboard.reports.series import Bucket, Series, series
from dashboard.reports.spend import Spend, explain_spend
from dashboard.reports.stats import LeanStats, Stats, lean_stats, stats
from dashboard.reports.zones import zone_of
from proxy.clock import Clock

router = Router(tags=["totals"])
router.add_decorator(snapshot())


@router.get("/stats", auth=Scope.TENANT, response=Stats | LeanStats)
def get_stats(
    request: ViewerRequest, filters: Query[Filters], lean: bool = False, diagnostics: bool = True
) -> LeanStats:
    """The Overview's figures. With `lean` and a session or a range, only the plain totals.

    Without `diagnostics`, the figures that always read single requests are null.
    """
    selection = filters.select(request.auth)
    narrow = "session" in selection.values or selection.since or selection.until
    return lean_stats(selection) if lean and narrow else stats(selection, diagnostics=diagnostics)


class SeriesQuery(Filters):
    bucket: Annotated[int, Field(gt=0, le=MAX_TIME_MS)] | Literal["auto"] | None = Field(
        None,
        description="Milliseconds, or `auto` for at most 60 buckets. By default a minute, or wider on a long range.",
    )
    tz: Text = Field("UTC", description="Whose clock the buckets follow: `Asia/Kolkata`, or minutes east of UTC.")
    format: Format = "json"


@router.get("/series", auth=Scope.TENANT, response=Series)
def get_series(request: ViewerRequest, query: Query[SeriesQuery]) -> Series | StreamingHttpResponse:
    """Totals over time."""
    zone = zone_of(query.tz)
    found = series(query.select(request.auth), query.bucket, zone)
    return csv_response(request.auth, "series", Bucket, [found.buckets], zone) if query.format == "csv" else found


@router.get("/breakdown", auth=Scope.TENANT, response=Breakdown)
def get_breakdown(
    request: ViewerRequest, filters: Query[Filters], dim: Text = "model", format: Format = "json"
) -> Breakdown | StreamingHttpResponse:
    """Totals by one property of the request."""
    if dim == "project":
        require_projects(request.auth)
    found = breakdown(filters.select(request.auth), dim)
    return csv_response(request.auth, f"by-{found.dim}", Group, [found.groups]) if format == "csv" else found


@router.get("/components", auth=Scope.TENANT, response=Components)
def get_components(
    request: ViewerRequest, filters: Query[Filters], format: Format = "json"
) -> Components | StreamingHttpResponse:
    """What each component that ran saved and cost."""
    found = components(filters.select(request.auth))
    return csv_response(request.auth, "components", ComponentFigures, [found.components]) if format == "csv" else found


@router.get("/facets", auth=Scope.TENANT, response=dict[str, list[str]])
def get_facets(request: ViewerRequest, filters: Query[Filters]) -> dict[str, list[str]]:
    """The values of each filter that would match something, given the other filters."""
    return facets(filters.select(request.auth), request.auth)


@router.get("/retention", auth=Scope.TENANT, response=Kept)
def get_retention(request: ViewerRequest, filters: Query[Filters]) -> Kept:
    """From when single requests are stored, and whether a limit has removed any early."""
    return kept(filters.select(request.auth))


class ReportQuery(BaseModel):
    month: str = Field(
        "", pattern=r"^2[0-9]{3}-(0[1-9]|1[0-2])$", description="`YYYY-MM`, in UTC. By default this one."
    )
    by: Text = Field("", description="Some of `team,account,model,project`. By default all that the caller may use.")
    team: Text = ""
    tenant: Text = "*"
    format: Format = "json"


@router.get("/report", auth=Scope.TENANT, response=MonthlyReport)
def get_report(request: ViewerRequest, query: Query[ReportQuery]) -> MonthlyReport | StreamingHttpResponse:
    """Spent and saved in one month: of every account for a manager, of the team for its lead, or the caller's own."""
    viewer, now_ms = request.auth.asking_for(tenant=query.tenant, team=query.team), int(Clock().now() * 1000)
    groupings = groupings_for(viewer)
    by = list(dict.fromkeys(name.strip() for name in query.by.split(","))) if query.by else groupings
    if "project" in by:
        require_projects(viewer)
    if unknown := [name for name in by if name not in groupings]:
        raise HttpError(400, f"cannot group by {short(unknown[0])!r}; choose from {', '.join(groupings)}")
    selection = select_accounts(viewer, tenant=query.tenant, team=query.team)
    found = monthly_report(viewer, selection, query.month or month_of(now_ms), by, now_ms)
    if query.format == "csv":
        name = f"report-{found.month}{'' if found.is_over else '-so-far'}"
        return csv_table(viewer, name, columns_of(by), [found.lines])
    return found


class SpendQuery(Filters):
    tz: int = Field(0, ge=-14 * 60, le=14 * 60, description="Minutes east of UTC, for the days.")
    now: Instant = Field(0, description="The instant at which to judge which caches are warm.")
    top: int = Field(8, ge=1, le=500, description="How many rewrites and sessions to list.")


@router.get("/spend/explain", auth=Scope.TENANT, response=Spend)
def get_spend(request: ViewerRequest, query: Query[SpendQuery]) -> Spend:
    """Where the money went, pings included, and which cache rewrites cost the most."""
    now_ms = query.now or int(Clock().now() * 1000)
    return explain_spend(query.select(request.auth), tz=query.tz, now_ms=now_ms, top=query.top)


@router.get("/spend/habits", auth=Scope.TENANT, response=Habits)
def get_habits(request: ViewerRequest, filters: Query[Filters]) -> Habits:
    """What only the user can change: effort, the sub-agents' model, fast mode, and resuming a huge cold session."""
    return habits(filters.select(request.auth), settings.PRICES)
