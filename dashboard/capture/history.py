"""Facts about a request that depend on the one before it, settled at write time so that no total needs a self-join."""

from typing import NamedTuple

from dashboard.models import Request
from dashboard.redaction import short

CACHE_LIFETIME_MS = {"ephemeral_5m": 300_000, "ephemeral_1h": 3_600_000}
DEFAULT_LIFETIME_MS = 300_000
REBUILD_MIN_CONTEXT = 2000
REBUILD_MIN_SHARE = 0.8


class Turn(NamedTuple):
    ts: int
    messages: int
    mutated: bool
    cache_ttl: str
    saved_unique: int
    replay_projected_tokens: int


def lifetime_ms(cache_ttl: str) -> int:
    return CACHE_LIFETIME_MS.get(cache_ttl, DEFAULT_LIFETIME_MS)


class History:
    """Follows threads through one batch, in which each row is written before the next is annotated."""

    def __init__(self) -> None:
        self._latest: dict[tuple[int, str], Turn] = {}

    def annotate(self, row: Request) -> None:
        thread = row.session_key, row.thread
        previous = self._latest.get(thread)
        if previous is None or previous.ts > row.ts:
            previous = _stored_turn(row, thread=short(row.thread))
        row.rebuild_cause = _rebuild_cause(row, previous)
        if row.kind != "request":
            return
        if previous:
            row.follows_mutation = previous.mutated
            row.gap_ms = row.ts - previous.ts if row.gap_ms is None else row.gap_ms
            row.replay_projected_tokens = previous.replay_projected_tokens + previous.saved_unique
        # A thread that the client compacted, or a fork, may repeat more than our own count of its past allows.
        row.replay_projected_tokens = max(row.replay_projected_tokens, row.saved - row.saved_unique)
        self._latest[thread] = Turn(*(getattr(row, name) for name in Turn._fields))


def _stored_turn(row: Request, **narrowed: str) -> Turn | None:
    earlier = Request.objects.filter(session_key=row.session_key, ts__lte=row.ts, kind="request", **narrowed)
    found = earlier.order_by("-ts", "-id").values_list(*Turn._fields).first()
    return Turn(*found) if found else None


def _rebuild_cause(row: Request, previous: Turn | None) -> str:
    context = row.fresh_input + row.cache_read + row.cache_write
    if context < REBUILD_MIN_CONTEXT or row.cache_write < REBUILD_MIN_SHARE * context:
        return ""
    if previous is None:
        return "new_thread" if _stored_turn(row) else "cold_start"
    if row.ts - previous.ts > lifetime_ms(previous.cache_ttl):
        return "idle_expiry"
    return "history_rewrite" if row.kind == "request" and row.messages < previous.messages else "prefix_change"
