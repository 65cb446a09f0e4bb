"""Removes the threads whose every record has expired.

Of a thread that had nothing to repeat, each session's last record stays for the rest of the retention. Should the
session go on, that record gives it its holdout arm, its name and its baseline.
"""

from collections.abc import Iterator

from django.db import transaction

from proxy.ledger.database import ledger_connection
from proxy.models import SealedRecord

_THREADS_PER_QUERY = 500
_TABLE = SealedRecord._meta.db_table
# It hops along the index from thread to thread, where GROUP BY would read every record's entry.
_NEXT_THREADS = f"""
    WITH RECURSIVE found (name, number) AS (
        SELECT min(thread), 1 FROM {_TABLE} WHERE thread > %s
        UNION ALL
        SELECT (SELECT min(thread) FROM {_TABLE} WHERE thread > name), number + 1
        FROM found WHERE name IS NOT NULL AND number < %s
    )
    SELECT name, (SELECT max(expires_at) FROM {_TABLE} WHERE thread = name)
    FROM found WHERE name IS NOT NULL ORDER BY number
"""


def expire(now: float, retention: float) -> Iterator[int]:
    """Each step is one short transaction, on any thread, and gives how many records it removed."""
    after = ""
    while threads := _threads_after(after):
        yield 0
        yield from (_expire_thread(thread, now, retention) for thread, expires_at in threads if expires_at < now)
        after = threads[-1][0]


def _threads_after(thread: str) -> list[tuple[str, float]]:
    with ledger_connection() as connection, connection.cursor() as cursor:
        cursor.execute(_NEXT_THREADS, [thread, _THREADS_PER_QUERY])
        return list(cursor.fetchall())


def _expire_thread(thread: str, now: float, retention: float) -> int:
    rows = SealedRecord.objects.filter(thread=thread)
    with ledger_connection() as connection:
        # Read before the transaction, which on SQLite holds up every commit.
        recent = rows.filter(sent_at__gt=now - retention).order_by("sent_at")
        noted = recent.exclude(note=b"").values_list("session_key", "id", "sent_at")
        last = {session: (row, sent_at) for session, row, sent_at in noted}
        baselines = dict(recent.filter(baseline__isnull=False).values_list("session_key", "baseline"))
        with transaction.atomic(connection.alias):
            if connection.features.has_select_for_update:
                # A request that renews the thread does so either before this, or after the removal.
                list(rows.select_for_update().order_by("id").values_list("id"))
            if rows.filter(expires_at__gte=now).exists():
                return 0
            for session, (row, sent_at) in last.items():
                rows.filter(id=row).update(expires_at=sent_at + retention, baseline=baselines.get(session))
            return rows.filter(expires_at__lt=now).delete()[0]
