"""Routes of the Cache strategy tab, the status line and the Ping button."""

from dataclasses import replace
from typing import Any, Literal

import msgspec
from asgiref.sync import async_to_sync
from django.conf import settings
from django.http import HttpResponse, JsonResponse
from ninja import Query, Router
from ninja.errors import HttpError
from pydantic import BaseModel, Field

from dashboard.access import Scope, ViewerRequest
from dashboard.cache.fallback import keeps_losing
from dashboard.cache.forecast import Forecast, forecast
from dashboard.cache.history import read_history
from dashboard.cache.ledger import PingedSessions, Summary, session_balances, summary
from dashboard.cache.state import CacheState, WarmThreads, cache_state, warm_threads
from dashboard.filters import Filters, Selection, Text
from proxy.clock import Clock
from proxy.keepalive import hold_registry
from proxy.keepalive.state import HoldState, PingRefused, ThreadKey, not_held

router = Router(tags=["cache strategy"])
clock = Clock()


def _now_ms() -> int:
    return round(clock.now() * 1000)


@router.get("/keepalive", auth=Scope.TENANT, response=Summary)
def get_keepalive(request: ViewerRequest, filters: Query[Filters]) -> Summary:
    """What the cache strategy spent and saved."""
    selection = filters.select(request.auth)
    tenant = selection.tenant or request.auth.tenant
    adaptive = request.auth.config(tenant).cache.policy == "adaptive"
    return summary(selection, fallen_back=adaptive and keeps_losing(tenant, clock.now()))


class PingedSessionsQuery(Filters):
    limit: int = Field(50, ge=1, le=500)
    offset: int = Field(0, ge=0)
    dir: Literal["asc", "desc"] = Field("desc", description="By net saving.")


@router.get("/keepalive/sessions", auth=Scope.TENANT, response=PingedSessions)
def get_sessions(request: ViewerRequest, query: Query[PingedSessionsQuery]) -> PingedSessions:
    """The same for each session that it touched."""
    found = session_balances(query.select(request.auth))[:: -1 if query.dir == "asc" else 1]
    return PingedSessions(sessions=found[query.offset : query.offset + query.limit], total=len(found))


@router.get("/keepalive/recommend", auth=Scope.TENANT, response=Forecast)
def get_forecast(request: ViewerRequest, filters: Query[Filters]) -> Forecast:
    """Whether to have a cache strategy on, and which."""
    return forecast(read_history(filters.select(request.auth)), clock.now())


@router.get("/keepalive/live", auth=Scope.TENANT, response=WarmThreads)
def get_warm_threads(request: ViewerRequest, filters: Query[Filters]) -> WarmThreads:
    """The threads whose cache is warm now, whatever the time range."""
    return warm_threads(replace(filters.select(request.auth), since=None, until=None), _now_ms())


@router.get("/cachestate", auth=Scope.TENANT, response=CacheState)
def get_cache_state(request: ViewerRequest, session: Text, tenant: Text = "") -> CacheState:
    """One session's cache, thread by thread, and its money."""
    return cache_state(request.auth.tenant_in_view(tenant) or request.auth.tenant, session, _now_ms(), settings.PRICES)


class ManualPingInput(BaseModel):
    session: Text = Field(min_length=1)
    thread: Text | None = ""


@router.post("/me/cache/ping", auth=Scope.TENANT, response=dict[str, Any])
def post_ping(request: ViewerRequest, asked: ManualPingInput) -> HttpResponse:
    """Sends one ping now, on a thread of the caller's own. 409: `cold`, `not held`, `over budget`. 429: `too soon`."""
    if not request.auth.hosted and not request.auth.manager:
        raise HttpError(403, "only loopback and --dashboard-trusted-cidrs may send a ping")
    try:
        state = _held(ThreadKey(request.auth.tenant, asked.session, asked.thread or ""))
        return JsonResponse(msgspec.to_builtins(async_to_sync(hold_registry.manual_ping)(state)))
    except PingRefused as refusal:
        why = {"ping_reason": refusal.reason} if refusal.reason else {}
        return JsonResponse({"error": str(refusal), **why}, status=refusal.status)


def _held(key: ThreadKey) -> HoldState:
    """The holder has the last word, since what it posted may be a moment old."""
    state = hold_registry.states([key]).get(key)
    if state and state.worker:
        return state
    recorded = Selection(tenant=key.tenant, values={"session": key.session}).traffic()
    if not (state or hold_registry.states([key._replace(thread="")]) or recorded.exists()):
        raise PingRefused(404, "unknown session")
    raise not_held(state or HoldState(key=key, sent_at=0.0), clock.now())
