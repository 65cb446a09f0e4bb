"""Where the money went. A rewrite here is any request that wrote most of its prompt to the cache, whoever caused it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import date, timedelta
from typing import Any, NamedTuple

from django.db.models import Case, Count, F, Max, Q, QuerySet, Sum, TextField, Value, When

from dashboard.capture.history import CACHE_LIFETIME_MS, lifetime_ms
from dashboard.filters import Selection
from dashboard.models import Request
from dashboard.reports.measures import Measures, Sums, measure, measure_by, sums, traffic_sums
from dashboard.reports.series import DAY, HOUR, MINUTE
from dashboard.reports.totals import Report, Totals, ratio
from dashboard.totals.figures import TOTALS
from dashboard.totals.reading import requests_since

CAUSES = ("cold_start", "new_thread", "idle_expiry", "history_rewrite", "prefix_change", "unknown")
_BANDS = {"5-10m": 10 * MINUTE, "10-30m": 30 * MINUTE, "30-60m": HOUR, "1-4h": 4 * HOUR}
_LAST_BAND = ">4h"
_TIERS = {
    "fresh": "fresh_usd",
    "cache_read": "cache_read_usd",
    "cache_write": "cache_write_usd",
    "output": "output_usd",
}
_RATES = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
_CONTEXT = F("fresh_input") + F("cache_read") + F("cache_write")
_EXCESS = F("cache_write_usd") - F("cache_write") * F("cache_read_rate")
_REWRITES: Measures = {
    "n": Count("*"),
    "tokens": Sum("cache_write"),
    "usd": Sum(_EXCESS),
    "write_usd": Sum("cache_write_usd"),
}
_SPEND: Measures = {
    "requests": Count("*"),
    "last_id": Max("id", filter=Q(cost_usd__isnull=False)),
    "usd": Sum("cost_usd"),
    **sums(*_TIERS.values(), "baseline_cost_usd"),
}


class SpendWindow(Report):
    since: int | None
    until: int | None
    now: int
    tz: int
    requests_since: int | None
    """Set if requests from before this instant have been removed. They are in no figure here."""


class Tiers(Report):
    fresh: float
    cache_read: float
    cache_write: float
    output: float
    total: float


class Rewrites(Report):
    n: int = 0
    tokens: int = 0
    usd: float = 0.0
    """The excess over a cache hit."""
    write_usd: float = 0.0


class IdleBand(Report):
    band: str
    n: int = 0
    usd: float = 0.0


class CacheRewrite(Report):
    id: int
    ts: int
    session: str
    model: str
    context: int
    gap_s: float | None
    cause: str
    usd: float


class Share(Report):
    requests: int
    usd: float | None


class ModelShare(Share):
    model: str


class SessionShare(Share):
    session: str


class DayShare(Share):
    day: str


class SessionDayShare(SessionShare, DayShare):
    pass


class LiveSession(Report):
    session: str
    model: str
    last_ts: int
    context: int
    ttl_ms: int


class SpendTable(Report):
    gross_saved_usd: float
    """The baseline less the bill, before our model calls."""
    cg_llm_usd: float
    ping_usd: float
    ping_saved_usd: float


class Spend(Report):
    window: SpendWindow
    requests: int
    priced_requests: int
    unpriced_requests: int
    stored_cost_usd: float
    usd: Tiers
    rewrites: dict[str, Rewrites]
    idle_gaps: list[IdleBand]
    top_rewrites: list[CacheRewrite]
    models: list[ModelShare]
    sessions: list[SessionShare]
    """The `top` costliest."""
    daily: list[DayShare]
    session_days: list[SessionDayShare]
    """The days of those sessions."""
    live: list[LiveSession]
    """Main threads whose cache may still be warm."""
    rates: dict[str, dict[str, float]]
    """Each model's latest, in dollars per million tokens."""
    ledger: SpendTable


class _Cell(NamedTuple):
    day: int
    session_key: int
    model: str
    sums: Sums


def explain_spend(selection: Selection, *, tz: int, now_ms: int, top: int) -> Spend:
    cells = _cells(selection.rows().exclude(kind="model_call"), tz)
    by_model = _folded(cells, lambda cell: cell.model)
    total = {name: sum(cell.sums[name] or 0 for cell in cells) for name in _SPEND}
    costliest = _costliest(_folded(cells, lambda cell: cell.session_key))[:top]
    listed = selection.rows().filter(session_key__in=[key for key, _ in costliest])
    names = dict(listed.values_list("session_key", "session_id").distinct())
    session_days = _folded((cell for cell in cells if cell.session_key in names), lambda cell: cell[:2])
    tiers = {name: total[column] for name, column in _TIERS.items()}
    rare = Totals(**measure(selection.eventful(), {**TOTALS.eventful, **traffic_sums("keepalive_saved_usd")}))
    unpriced = rare.unpriced_requests + rare.unpriced_pings
    rewrites = selection.eventful().exclude(rebuild_cause="")
    by_cause, idle_gaps = _rewrites(rewrites)
    return Spend(
        window=SpendWindow(
            since=selection.since, until=selection.until, now=now_ms, tz=tz, requests_since=requests_since(selection)
        ),
        requests=total["requests"],
        priced_requests=total["requests"] - unpriced,
        unpriced_requests=unpriced,
        stored_cost_usd=total["usd"],
        usd=Tiers(**tiers, total=sum(tiers.values())),
        rewrites=by_cause,
        idle_gaps=idle_gaps,
        top_rewrites=_top_rewrites(rewrites, top),
        models=[ModelShare(model=model, **share) for model, share in _costliest(by_model)],
        sessions=[SessionShare(session=names[key], **share) for key, share in costliest],
        daily=[DayShare(day=_date(day), **share) for day, share in sorted(_folded(cells, lambda c: c.day).items())],
        session_days=[
            SessionDayShare(day=_date(day), session=names[key], **share)
            for (day, key), share in sorted(session_days.items())
        ],
        live=_live(selection, now_ms),
        rates=_rates(cells),
        ledger=_ledger(total, rare),
    )


def _cells(billed: QuerySet[Request], tz: int) -> list[_Cell]:
    """One pass, as fine as any list needs."""
    keys = billed.values("session_key", "model", day=(F("ts") + tz * MINUTE) / DAY)
    aliased = {f"m_{name}": aggregate for name, aggregate in _SPEND.items()}
    found = keys.annotate(**aliased).values_list("day", "session_key", "model", *aliased)
    return [_Cell(day, key, model, dict(zip(_SPEND, values, strict=True))) for day, key, model, *values in found]


def _folded(cells: Iterable[_Cell], key: Callable[[_Cell], Any]) -> dict[Any, Sums]:
    shares: dict[Any, Sums] = defaultdict(lambda: {"requests": 0, "usd": None})
    for cell in cells:
        share = shares[key(cell)]
        share["requests"] += cell.sums["requests"]
        if cell.sums["usd"] is not None:
            share["usd"] = (share["usd"] or 0.0) + cell.sums["usd"]
    return shares


def _costliest(shares: dict[Any, Sums]) -> list[tuple[Any, Sums]]:
    return sorted(shares.items(), key=lambda item: (-(item[1]["usd"] or 0.0), item[0]))


def _date(day: int) -> str:
    return (date(1970, 1, 1) + timedelta(days=day)).isoformat()


def _rewrites(rewrites: QuerySet[Request]) -> tuple[dict[str, Rewrites], list[IdleBand]]:
    band = Case(*(When(gap_ms__lt=ms, then=Value(name)) for name, ms in _BANDS.items()), default=Value(_LAST_BAND))
    cause_or_band = Case(
        When(rebuild_cause="idle_expiry", then=band), default=F("rebuild_cause"), output_field=TextField()
    )
    found = measure_by(rewrites, cause_or_band, _REWRITES)
    bands = {name: found[name] for name in (*_BANDS, _LAST_BAND) if name in found}
    found["idle_expiry"] = {name: sum(each.get(name, 0) for each in bands.values()) for name in _REWRITES}
    return (
        {cause: Rewrites(**found.get(cause, {})) for cause in CAUSES},
        [IdleBand(band=name, **each) for name, each in bands.items()],
    )


def _top_rewrites(rewrites: QuerySet[Request], top: int) -> list[CacheRewrite]:
    named = {"session": F("session_id"), "cause": F("rebuild_cause"), "context": _CONTEXT, "usd": _EXCESS}
    rows = rewrites.exclude(cost_usd=None).values("id", "ts", "model", "gap_ms", **named).order_by(_EXCESS.desc(), "id")
    return [CacheRewrite.model_validate({**row, "gap_s": ratio(row["gap_ms"], 1000)}) for row in rows[:top]]


def _live(selection: Selection, now_ms: int) -> list[LiveSession]:
    recent = selection.rows().filter(ts__gt=now_ms - max(CACHE_LIFETIME_MS.values()), ts__lte=now_ms, thread="")
    cached = recent.filter(Q(cache_read__gt=0) | Q(cache_write__gt=0)).order_by("ts", "id")
    columns = "session_key", "session_id", "model", "ts", _CONTEXT, "cache_ttl"
    latest = {key: row for key, *row in cached.values_list(*columns)}
    live = [
        LiveSession(session=session, model=model, last_ts=ts, context=context, ttl_ms=lifetime_ms(ttl))
        for session, model, ts, context, ttl in latest.values()
        if now_ms < ts + lifetime_ms(ttl)
    ]
    return sorted(live, key=lambda each: -each.last_ts)


def _rates(cells: list[_Cell]) -> dict[str, dict[str, float]]:
    in_order = sorted((cell.day, cell.sums["last_id"], cell.model) for cell in cells if cell.sums["last_id"])
    latest = {model: row_id for _, row_id, model in in_order}
    return {
        row.model: {tier: round(getattr(row, f"{tier}_rate") * 1e6, 9) for tier in _RATES}
        for row in Request.objects.filter(id__in=latest.values())
    }


def _ledger(total: Sums, rare: Totals) -> SpendTable:
    ping_usd = rare.keepalive_ping_usd + rare.manual_ping_usd
    return SpendTable(
        gross_saved_usd=total["baseline_cost_usd"] - (total["usd"] - ping_usd),
        cg_llm_usd=rare.cg_llm_cost_usd,
        ping_usd=ping_usd,
        ping_saved_usd=rare.keepalive_saved_usd,
    )
