"""What strategies really cost and saved, from the stored rows of pings and of the requests that followed them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from django.db.models import OuterRef, Q, Subquery

from dashboard.filters import Selection
from dashboard.models import HOUR_MS, Request
from dashboard.reports.totals import Report
from tenants.api.documents import milliseconds
from tenants.strategies.models import Campaign, Strategy
from tenants.strategies.rules import Rule


class Real(Report):
    pings: int = 0
    ping_usd: float = 0.0
    misses_avoided: int = 0
    saved_usd: float = 0.0
    """The rewrites avoided, less the premium of 1-hour writes. An upper bound."""
    net_usd: float = 0.0


class TenantReal(Real):
    tenant_id: str


class PingResults(Real):
    strategy_id: str
    tenants: list[TenantReal]


class CellResult(Report):
    tenant_id: str
    hour_utc: int
    arm: str
    predicted_usd: float
    activatable: bool
    skip_reason: str
    strategy_id: str | None
    real: Real


class TenantResult(Report):
    tenant_id: str
    hours: int
    """Those that got a strategy. The figures are theirs alone."""
    predicted_usd: float
    real_net_usd: float
    real: Real


class _Entry(NamedTuple):
    tenant_id: str
    decided_at: int
    """The time of the request whose settings led to it."""
    real: Real


def _total(parts: Iterable[Real]) -> dict[str, Any]:
    given = list(parts)
    return {name: sum(getattr(part, name) for part in given) for name in Real.model_fields}


def _entries(strategy: Strategy) -> Iterator[_Entry]:
    """A pause belongs to the request that began it, even if its pings and its credit fall in the next hour."""
    since, until, target = (
        milliseconds(strategy.created_at),
        milliseconds(strategy.stopped_at),
        strategy.settings["target"],
    )
    same_thread = {name: OuterRef(name) for name in ("session_id", "tenant_id", "thread")}
    before = Request.objects.filter(kind="request", ts__lt=OuterRef("ts"), **same_thread).order_by("-ts")
    credited = Q(keepalive_saved_usd__gt=0) | Q(keepalive_saved_usd__lt=0)
    rows = Selection(tenant=None, since=since).eventful().filter(Q(kind="ping") | Q(credited, kind="request"))
    if target["mode"] == "list":
        rows = rows.filter(tenant_id__in=target["tenant_ids"])
    paused = rows.annotate(paused_at=Subquery(before.values("ts")[:1]))
    for tenant, ts, kind, cost, credit, paused_at in paused.values_list(
        "tenant_id", "ts", "kind", "cost_usd", "keepalive_saved_usd", "paused_at"
    ).iterator():
        credit = credit or 0
        if kind == "ping":
            real = Real(pings=1, ping_usd=cost or 0, net_usd=-(cost or 0))
        else:
            real = Real(misses_avoided=int(credit > 0), saved_usd=credit, net_usd=credit)
        # The premium of a 1-hour write is its own request's doing.
        decided_at = ts if real.saved_usd < 0 else paused_at or ts
        if since <= decided_at and (not until or decided_at < until):
            yield _Entry(tenant, decided_at, real)


def ledger(strategy: Strategy) -> PingResults:
    rule, by_tenant = Rule.model_validate(strategy.settings), defaultdict(list)
    for entry in _entries(strategy):
        if strategy.campaign_id is None or rule.in_window_at(entry.decided_at / 1000):
            by_tenant[entry.tenant_id].append(entry.real)
    tenants = [TenantReal(tenant_id=tenant, **_total(parts)) for tenant, parts in sorted(by_tenant.items())]
    return PingResults(strategy_id=strategy.pk, tenants=tenants, **_total(tenants))


def cell_results(campaign: Campaign) -> list[CellResult]:
    parts: defaultdict[tuple[str | None, str, int], list[Real]] = defaultdict(list)
    for strategy in campaign.strategies.all():
        for entry in _entries(strategy):
            parts[strategy.pk, entry.tenant_id, entry.decided_at // HOUR_MS % 24].append(entry.real)
    return [
        CellResult(
            tenant_id=cell.tenant_id,
            hour_utc=cell.hour_utc,
            arm=cell.arm,
            predicted_usd=cell.predicted_usd,
            activatable=not cell.skip_reason,
            skip_reason=cell.skip_reason,
            strategy_id=cell.strategy_id,
            real=Real(**_total(parts[cell.strategy_id, cell.tenant_id, cell.hour_utc])),
        )
        for cell in campaign.cells.all()
    ]


def tenant_results(cells: Iterable[CellResult]) -> list[TenantResult]:
    activated: dict[str, list[CellResult]] = {}
    for cell in cells:
        activated.setdefault(cell.tenant_id, []).extend([cell] if cell.activatable else [])
    return [_tenant_result(tenant, own) for tenant, own in activated.items()]


def _tenant_result(tenant: str, cells: list[CellResult]) -> TenantResult:
    real, predicted = Real(**_total(cell.real for cell in cells)), sum(cell.predicted_usd for cell in cells)
    return TenantResult(
        tenant_id=tenant, hours=len(cells), predicted_usd=predicted, real_net_usd=real.net_usd, real=real
    )
