"""Facts about a request that depend on the one before it, settled at write time so that no total needs a self-join."""

from typing import NamedTuple

from dashboard.database import metrics_connection
from dashboard.models import Request
from dashboard.redaction import short

CACHE_LIFETIME_MS = {"ephemeral_5m": 300_000, "ephemeral_1h": 3_600_000}
DEFAULT_LIFETIME_MS = 300_000
REBUILD_MIN_CONTEXT = 2000
REBUILD_MIN_SHARE = 0.8


class LastRequest(NamedTuple):
    ts: int
    mutated: bool
    saved_unique: int
    replay_projected_tokens: int


def lifetime_ms(cache_ttl: str) -> int:
    return CACHE_LIFETIME_MS.get(cache_ttl, DEFAULT_LIFETIME_MS)


class RecentThreads:
    """Follows threads through one batch, in which each row is written before the next is annotated."""

    def __init__(self) -> None:
        self._latest: dict[tuple[int, str], LastRequest] = {}

    def annotate(self, row: Request) -> None:
        thread = row.session_key, row.thread
        previous = self._latest.get(thread)
        if previous is None or previous.ts > row.ts:
            previous = _stored_turn(row, thread=short(row.thread))
        row.rebuild_cause = _rebuild_cause(row)
        if row.kind != "request":
            return
        if previous:
            row.follows_mutation = previous.mutated
            row.gap_ms = row.ts - previous.ts if row.gap_ms is None else row.gap_ms
            row.replay_projected_tokens = previous.replay_projected_tokens + previous.saved_unique
        # A thread that the client compacted, or a fork, may repeat more than our own count of its past allows.
        row.replay_projected_tokens = max(row.replay_projected_tokens, row.saved - row.saved_unique)
        self._latest[thread] = LastRequest(*(getattr(row, name) for name in LastRequest._fields))


def _stored_turn(row: Request, thread: str | None = None) -> LastRequest | None:
    """Nearly every request asks this, and the ORM takes a millisecond to compile it."""
    narrowed = [] if thread is None else [thread]
    with metrics_connection().cursor() as cursor:
        cursor.execute(
            f"SELECT {', '.join(LastRequest._fields)} FROM {Request._meta.db_table} "
            f"WHERE session_key = %s AND ts <= %s AND kind = 'request' {'AND thread = %s' * len(narrowed)} "
            "ORDER BY ts DESC, id DESC LIMIT 1",
            [row.session_key, row.ts, *narrowed],
        )
        found = cursor.fetchone()
    return LastRequest(*found) if found else None


def _rebuild_cause(row: Request) -> str:
    """The row's own `cache_miss_reason`, in the words of the report on spending, if the miss was a large one."""
    context = row.fresh_input + row.cache_read + row.cache_write
    if context < REBUILD_MIN_CONTEXT or row.cache_write < REBUILD_MIN_SHARE * context:
        return ""
    if row.cache_miss_detail == "history_changed":
        return "history_rewrite"
    if row.cache_miss_reason == "cold_start" and _stored_turn(row) and not _stored_turn(row, thread=short(row.thread)):
        return "new_thread"
    return {"hit": "", "ttl_expiry": "idle_expiry"}.get(row.cache_miss_reason, row.cache_miss_reason)
