"""Which threads are warm right now, and what holds them. Rows give the past; the holders' board gives the plan."""

from collections.abc import Iterable
from typing import Any

from django.db.models import Case, F, Max, Q, Value, When
from pydantic import SerializerFunctionWrapHandler, model_serializer

from dashboard.cache.history import lifetime_of
from dashboard.filters import Selection
from dashboard.models import Request
from dashboard.reports.totals import Report, Totals
from dashboard.totals.figures import TOTALS
from proxy.cachemodel.gaps import HORIZON
from proxy.cachemodel.lifetimes import HOUR
from proxy.keepalive import hold_registry
from proxy.keepalive.state import HoldState, PingReason, ThreadKey
from proxy.pricing import Prices

MAX_THREADS, MAX_WARM = 16, 100
_RECENT_MS = 2 * HOUR * 1000
_CACHED = Q(status__lt=300) & (Q(cache_read__gt=0) | Q(cache_write__gt=0))


class Sparse(Report):
    """What is not known is left out."""

    @model_serializer(mode="wrap")
    def _without_unknowns(self, serialize: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        # With a return type, pydantic would lose the schema.
        return {name: value for name, value in serialize(self).items() if value is not None}


class HoldSaving(Sparse):
    saved_usd: float | None = None
    baseline_usd: float | None = None
    """What the requests would have cost without context-guru."""


class Warmth(Sparse):
    model: str | None = None
    last_ts: int | None = None
    """When the latest request or ping was sent."""
    end_ts: int | None = None
    """When its reply ended."""
    ttl_s: int | None = None
    warm_until_ms: int | None = None
    prefix_tokens: int | None = None
    priced: bool | None = None
    next_warm_usd: float | None = None
    next_cold_usd: float | None = None
    rewrite_usd: float | None = None
    waiting_for: str | None = None
    pingable: bool = False
    ping_reason: PingReason | None = "no entry"
    pings_left: int | None = None
    next_ping_ms: int | None = None
    held_until_ms: int | None = None


class ThreadCacheState(Warmth, HoldSaving):
    id: str
    main: bool


class SessionSavings(Report):
    main: HoldSaving
    others: HoldSaving


class CacheState(Warmth):
    """The clock at this level is the main thread's."""

    session: str
    now_ms: int
    none: bool | None = None
    """True for a session that has no recorded request."""
    window: int | None = None
    threads: list[ThreadCacheState] = []
    money: SessionSavings | None = None


class WarmThread(Warmth):
    tenant_id: str
    session: str
    thread: str
    project: str


class WarmThreads(Report):
    now_ms: int
    threads: list[WarmThread]


def cache_state(tenant: str, session: str, now_ms: int, prices: Prices) -> CacheState:
    selection = Selection(tenant=tenant, values={"session": session})
    latest = _latest(selection, None)
    if not latest:
        return CacheState(session=session, now_ms=now_ms, none=True)
    latest.sort(key=lambda row: bool(row.thread))
    listed = [row for row in latest if not row.thread or row.ts >= now_ms - _RECENT_MS][:MAX_THREADS]
    states = hold_registry.states(map(_key, listed or latest[:1]))
    by_thread = TOTALS.by(selection, F("thread"))
    by_side = TOTALS.by(selection, Case(When(thread="", then=Value("main")), default=Value("others")))
    return CacheState(
        session=session,
        now_ms=now_ms,
        window=prices.window(latest[0].model),
        threads=[
            ThreadCacheState(
                id=row.thread, main=not row.thread, **_warmth(row, states), **dict(_saving(by_thread[row.thread]))
            )
            for row in listed
        ],
        money=SessionSavings(main=_saving(by_side.get("main", {})), others=_saving(by_side.get("others", {}))),
        **_warmth(latest[0], states),
    )


def warm_threads(selection: Selection, now_ms: int) -> WarmThreads:
    """The soonest to go cold first."""
    latest = _latest(selection, now_ms - HORIZON * 1000)
    states = hold_registry.states(map(_key, latest))
    threads = [
        WarmThread(
            tenant_id=row.tenant_id,
            session=row.session_id,
            thread=row.thread,
            project=row.project,
            **_warmth(row, states),
        )
        for row in latest
    ]
    warm = [thread for thread in threads if thread.prefix_tokens and (thread.warm_until_ms or 0) > now_ms]
    return WarmThreads(now_ms=now_ms, threads=sorted(warm, key=lambda thread: thread.warm_until_ms or 0))


def _latest(selection: Selection, since: int | None) -> list[Request]:
    """Each thread's newest call that touched the cache, or else its newest request; the newest thread first."""
    calls = selection.rows().filter(ts__gte=since or 0).exclude(kind="model_call")
    threads = calls.values("session_key", "thread").annotate(
        cached=Max("id", filter=_CACHED),
        asked=Max("id", filter=Q(kind="request")),
        last=Max("ts"),
    )
    main_first = ("-last",) if since else (Case(When(thread="", then=0), default=1), "-last")
    newest: Iterable[Any] = threads.order_by(*main_first)[:MAX_WARM]
    return list(Request.objects.filter(id__in=[each["cached"] or each["asked"] for each in newest]).order_by("-ts"))


def _key(row: Request) -> ThreadKey:
    return ThreadKey(row.tenant_id, row.session_id, row.thread)


def _saving(sums: dict[str, Any]) -> HoldSaving:
    totals = Totals(**sums)
    return HoldSaving(saved_usd=totals.total_saved_usd, baseline_usd=totals.without_usd)


def _ms(seconds: float | None) -> int | None:
    return round(seconds * 1000) if seconds else None


def _has_reported_back(row: Request) -> bool:
    """When a sub-agent ends its turn, it is not the user who is expected to answer."""
    return row.thread.startswith("a:") and row.waiting_for in ("human", "no_tool_yet") and not row.tools_called


def _warmth(row: Request, states: dict[ThreadKey, HoldState]) -> dict[str, Any]:
    state = states.get(_key(row)) or HoldState(key=_key(row), sent_at=0.0)
    prefix = row.cache_read + row.cache_write
    lifetime = lifetime_of(row.provider, row.model, row.cache_ttl, row.cache_write, row.cache_write_1h) or 0
    found: dict[str, Any] = {
        "model": row.model,
        "last_ts": row.ts,
        "end_ts": row.ts + round(row.upstream_ms),
        "ttl_s": lifetime,
        "warm_until_ms": _ms(state.warm_until) or row.ts + lifetime * 1000,
        "prefix_tokens": prefix,
        "priced": row.input_rate is not None,
        "waiting_for": "done" if _has_reported_back(row) else row.waiting_for,
        "pingable": not state.reason,
        "ping_reason": state.reason or None,
        "pings_left": state.pings_left or None,
        "next_ping_ms": _ms(state.next_ping_at),
        "held_until_ms": _ms(state.held_until),
    }
    if row.input_rate is not None:
        write = row.cache_write_1h_rate if lifetime >= HOUR else row.cache_write_rate
        cold = prefix * max(row.input_rate, write or 0.0)
        found |= {"next_warm_usd": prefix * (row.cache_read_rate or 0.0), "next_cold_usd": cold, "rewrite_usd": cold}
    return found
