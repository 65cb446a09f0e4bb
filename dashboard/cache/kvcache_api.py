"""Routes of the Cache detail tab."""

from dataclasses import replace
from typing import Literal

from ninja import Query, Router
from ninja.errors import HttpError
from pydantic import Field

from dashboard.access import Scope, Viewer, ViewerRequest
from dashboard.cache import profile
from dashboard.cache.comparison import Extent, PolicyComparison, compare
from dashboard.cache.costs import Assumptions, Pricing, pricing
from dashboard.cache.history import BUCKETS, Bucket, CacheHistory, Tier, read_history
from dashboard.cache.listing import RequestListing, Sort, listing
from dashboard.filters import Filters, Text
from dashboard.redaction import short
from proxy.cachemodel.policies import OPTIMAL, POLICIES
from proxy.clock import Clock

router = Router(tags=["cache detail"])
clock = Clock()


class Narrowed(Filters):
    bucket: Bucket | Literal[""] = Field("", description="Six hours each, from 00:00 UTC.")
    ttl: Tier | Literal[""] = ""
    has_next: Literal["yes", "no", ""] = ""

    def history(self, viewer: Viewer) -> CacheHistory:
        history = read_history(self.select(viewer))
        rows = [
            row
            for row in history.rows
            if (not self.bucket or row.bucket == self.bucket)
            and (not self.ttl or row.tier == self.ttl)
            and (not self.has_next or (row.idle_ms is not None) == (self.has_next == "yes"))
        ]
        return replace(history, rows=rows)


class Priced(Narrowed, Assumptions):
    pass


class Analysis(Extent):
    cards: profile.Cards
    coverage: profile.CacheDataCoverage
    idle_bands: list[profile.Band]
    survival: list[profile.Returned]
    by_ttl: list[profile.ProfileGroup]
    by_bucket: list[profile.ProfileGroup]
    by_user: list[profile.ProfileGroup]
    by_model: list[profile.ProfileGroup]
    pricing: Pricing
    assumptions: Assumptions


@router.get("/kvcache", auth=Scope.TENANT, response=Analysis)
def get_analysis(request: ViewerRequest, query: Query[Priced]) -> Analysis:
    """How long conversations stay idle. Pings and failed requests are left out."""
    history = query.history(request.auth)
    rows = history.rows
    return Analysis(
        cards=profile.cards(rows),
        coverage=profile.coverage(rows),
        idle_bands=profile.idle_bands(rows),
        survival=profile.survival(rows),
        by_ttl=profile.grouped(rows, lambda row: row.tier),
        by_bucket=sorted(profile.grouped(rows, lambda row: row.bucket), key=lambda group: BUCKETS.index(group.key)),
        by_user=profile.grouped(rows, lambda row: row.tenant_id),
        by_model=profile.grouped(rows, lambda row: row.model),
        pricing=pricing(rows, query),
        assumptions=Assumptions(**query.model_dump(include=set(Assumptions.model_fields))),
        **history.extent,
    )


class RowsQuery(Narrowed):
    limit: int = Field(50, ge=1, description="At most 500 are returned.")
    offset: int = Field(0, ge=0)
    sort: Sort = "ts"
    dir: Literal["asc", "desc"] = "desc"


@router.get("/kvcache/rows", auth=Scope.TENANT, response=RequestListing)
def get_rows(request: ViewerRequest, query: Query[RowsQuery]) -> RequestListing:
    """The requests behind the analysis, each with its idle time."""
    history, descending = query.history(request.auth), query.dir == "desc"
    return listing(history, sort=query.sort, descending=descending, limit=min(query.limit, 500), offset=query.offset)


class SimulateQuery(Priced):
    strategy: list[Text] = Field([], max_length=100, description="Repeated, or with commas. By default all.")
    baseline: Text = "fixed-5m"


@router.get("/kvcache/simulate", auth=Scope.TENANT, response=PolicyComparison)
def get_simulation(request: ViewerRequest, query: Query[SimulateQuery]) -> PolicyComparison:
    """What each policy would have cost on the same requests."""
    baseline, baselines = query.baseline or "fixed-5m", [name for name in POLICIES if name != OPTIMAL.name]
    if baseline not in baselines:
        raise HttpError(400, f"{short(baseline)!r} cannot be a baseline; choose from {', '.join(baselines)}")
    names = [name.strip() for given in query.strategy for name in given.split(",") if name.strip()]
    return compare(query.history(request.auth), names, baseline, query, clock.now())


@router.get("/kvcache/pricing", auth=Scope.TENANT, response=Pricing)
def get_pricing(request: ViewerRequest, query: Query[Priced]) -> Pricing:
    """The rates that the simulation uses, and what they come to for the median prefix."""
    return pricing(query.history(request.auth).rows, query)
