"""Every request in the cache analysis."""

from collections.abc import Callable
from typing import Any, Literal
from urllib.parse import quote

from dashboard.cache.comparison import Extent
from dashboard.cache.history import Bucket, CacheHistory, CacheRow, Tier
from dashboard.reports.totals import Report
from proxy.routes.registry import OPENAI_PROVIDERS

Sort = Literal[
    "ts", "user", "conversation", "model", "input", "output", "read", "write", "cached", "ttl", "hit", "idle", "cost"
]
_ORDER: dict[str, Callable[[CacheRow], Any]] = {
    "ts": lambda row: row.ts,
    "user": lambda row: row.tenant_id,
    "conversation": lambda row: row.conversation[1:],
    "model": lambda row: row.model,
    "input": lambda row: row.fresh_input,
    "output": lambda row: row.output_tokens,
    "read": lambda row: row.cache_read,
    "write": lambda row: row.cache_write,
    "cached": lambda row: row.cached,
    "ttl": lambda row: row.lifetime,
    "hit": lambda row: row.hit,
    "idle": lambda row: row.idle_ms,
    "cost": lambda row: row.cost_usd,
}
_COPIED = ("id", "ts", "tenant_id", "session_id", "thread", "model", "hit", "idle_ms", "cost_usd", "bucket")
_TOKENS = ("fresh_input", "cache_read", "cache_write", "output_tokens")


class Analysed(Report):
    id: int
    ts: int
    tenant_id: str
    session_id: str
    thread: str
    model: str
    bucket: Bucket
    fresh_input: int
    cache_read: int
    cache_write: int
    output_tokens: int
    cached_context_tokens: int
    ttl: Tier
    ttl_source: Literal["billed", "requested", "provider", "unknown"]
    hit: bool
    has_next: bool
    idle_ms: int | None
    cost_usd: float | None
    request_url: str
    conversation_url: str


class RequestListing(Extent):
    total: int
    """The requests that match."""
    rows: list[Analysed]


def listing(history: CacheHistory, *, sort: Sort, descending: bool, limit: int, offset: int) -> RequestListing:
    """An unknown value sorts last, in either direction."""
    key, rows = _ORDER[sort], history.rows[::-1] if descending else history.rows
    known = sorted((row for row in rows if key(row) is not None), key=key, reverse=descending)
    page = [*known, *(row for row in rows if key(row) is None)][offset : offset + limit]
    return RequestListing(rows=[_analysed(row) for row in page], **history.extent | {"total": len(rows)})


def _analysed(row: CacheRow) -> Analysed:
    source: Literal["billed", "requested", "provider"]
    source = "provider" if row.provider in OPENAI_PROVIDERS else "billed" if row.cache_write else "requested"
    return Analysed(
        **{name: getattr(row, name) for name in (*_COPIED, *_TOKENS)},
        cached_context_tokens=row.cached,
        ttl=row.tier,
        ttl_source="unknown" if row.lifetime is None else source,
        has_next=row.idle_ms is not None,
        request_url=f"/dashboard/#requests?req={row.id}",
        conversation_url=f"/dashboard/#requests?session={quote(row.session_id, safe='')}",
    )
