"""The requests that the cache analysis reads, each joined to the next of its conversation."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

from django.db.models import BooleanField, ExpressionWrapper, Min, Q, QuerySet, Value

from dashboard.filters import DIMENSIONS, Selection
from dashboard.models import HOUR_MS, Request
from proxy.cachemodel.lifetimes import FIVE_MINUTES, HOUR, automatic_lifetime
from proxy.routes.registry import OPENAI_PROVIDERS
from proxy.usage import Rates

MAX_ROWS = 200_000
Bucket = Literal["night", "morning", "afternoon", "evening"]
Tier = Literal["ephemeral_5m", "automatic_30m", "ephemeral_1h", "automatic_12h", "none", "unrecorded"]
_TIERS: dict[int, Tier] = {
    0: "none",
    FIVE_MINUTES: "ephemeral_5m",
    HOUR // 2: "automatic_30m",
    HOUR: "ephemeral_1h",
    12 * HOUR: "automatic_12h",
}
BUCKETS: tuple[Bucket, ...] = ("night", "morning", "afternoon", "evening")
_RATE_COLUMNS = ("input_rate", "output_rate", "cache_read_rate", "cache_write_rate", "cache_write_1h_rate")


@lru_cache(maxsize=512)
def _automatic_lifetime(model: str, extended: bool) -> int:
    return automatic_lifetime(model, extended=extended).seconds


def lifetime_of(provider: str, model: str, cache_ttl: str, written: int, written_1h: int) -> int | None:
    """Seconds, as billed where that shows. None if it was not recorded."""
    if provider in OPENAI_PROVIDERS:
        return _automatic_lifetime(model, cache_ttl == "ephemeral_1h")
    if written_1h * 2 > written or (cache_ttl == "ephemeral_1h" and not written):
        return HOUR
    if cache_ttl in ("ephemeral_5m", "ephemeral_1h"):
        return FIVE_MINUTES
    return 0 if cache_ttl == "none" and not written else None


@dataclass(slots=True)
class CacheRow:
    id: int
    ts: int
    tenant_id: str
    session_id: str
    thread: str
    one_shot: bool | None
    model: str
    provider: str
    route: str
    thinking_mode: str
    fresh_input: int
    cache_read: int
    cache_write: int
    cache_write_1h: int
    output_tokens: int
    cache_ttl: str
    lengthened: bool
    cache_miss_reason: str
    waiting_for: str
    stop_reason: str
    cost_usd: float | None
    rates: Rates | None
    idle_ms: int | None = None
    """Until the conversation's next request."""

    @property
    def conversation(self) -> tuple[str, str, str, str]:
        """A cache entry passes neither between models nor between an agent and its sub-agents."""
        return self.tenant_id, self.session_id, self.thread, self.model

    @property
    def cached(self) -> int:
        return self.cache_read + self.cache_write

    @property
    def pingable(self) -> bool:
        if self.provider in OPENAI_PROVIDERS:
            return self.route.endswith("/responses") and (self.lifetime or 0) > FIVE_MINUTES
        return self.thinking_mode != "enabled"

    @property
    def hit(self) -> bool:
        return self.cache_miss_reason == "hit"

    @property
    def lifetime(self) -> int | None:
        found = lifetime_of(self.provider, self.model, self.cache_ttl, self.cache_write, self.cache_write_1h)
        return None if not found and self.cached else found or 0

    @property
    def tier(self) -> Tier:
        return "unrecorded" if (lifetime := self.lifetime) is None else _TIERS[lifetime]

    @property
    def bucket(self) -> Bucket:
        return BUCKETS[self.ts // HOUR_MS % 24 // 6]


_COLUMNS = CacheRow.__slots__[:-2]


@dataclass(frozen=True)
class CacheHistory:
    rows: list[CacheRow]
    """The oldest first."""
    scanned: int
    total: int

    @property
    def extent(self) -> dict[str, Any]:
        return {"scanned": self.scanned, "total": self.total, "truncated": self.total > self.scanned}


def read_history(selection: Selection) -> CacheHistory:
    """A request's successor is found before the filters apply, and may lie past the end of the range."""
    whole = {name: value for name, value in selection.values.items() if name in ("session", "model")}
    answered = replace(selection.unfiltered(), values=whole).traffic().filter(status__lt=300)
    wanted = Q(selection.condition, *(DIMENSIONS[name].condition(value) for name, value in selection.values.items()))
    in_range = answered.filter(selection.in_window)
    marked = in_range.annotate(wanted=ExpressionWrapper(wanted, BooleanField()) if selection.values else Value(True))
    found = marked.order_by("-ts", "-id").values_list(*_COLUMNS, *_RATE_COLUMNS, "wanted")[:MAX_ROWS]
    following = _first_after(answered, selection.until) if selection.until else {}
    rows, scanned = [], 0
    for values in found.iterator(chunk_size=5000):
        row = CacheRow(*values[: len(_COLUMNS)], _rates(*values[len(_COLUMNS) : -1]))  # type: ignore[call-arg]
        if (ts := following.get(row.conversation)) is not None:
            row.idle_ms = ts - row.ts
        following[row.conversation] = row.ts
        scanned += 1
        if values[-1]:
            rows.append(row)
    return CacheHistory(rows[::-1], scanned, in_range.count() if scanned == MAX_ROWS else scanned)


def _first_after(answered: QuerySet[Request], until: int) -> dict[tuple[str, ...], int]:
    later = answered.filter(ts__gte=until).values_list("tenant_id", "session_id", "thread", "model")
    return {tuple(key): ts for *key, ts in later.annotate(first=Min("ts")).order_by()}


@lru_cache(maxsize=1024)
def _rates(*rates: float) -> Rates | None:
    return None if None in rates else Rates(*rates)
