"""The ledger's store in the `ledger` database."""

import logging
import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from operator import attrgetter
from typing import Any

from django.db import Error, IntegrityError, connections, router
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Exists, F, Max, OuterRef, Q
from django.db.models.functions import Greatest

from proxy.ledger.store import KEPT_WHEN_COLD, LedgerRow, LedgerUnavailable, WriteUnconfirmed
from proxy.models import Salt, SealedRecord

log = logging.getLogger(__name__)

_COLUMNS = [column.name for column in fields(LedgerRow)]
_TABLE = SealedRecord._meta.db_table
# Every request runs these two. The ORM, and even Django's cursor, take longer over them than the database does.
_SELECT = f"SELECT {', '.join(_COLUMNS)} FROM {_TABLE} WHERE id IN "
_INSERT = f"INSERT INTO {_TABLE} ({', '.join(_COLUMNS)}) VALUES "
_values_of = attrgetter(*_COLUMNS)
_IDS_PER_QUERY = 900
_RETRY_SECONDS = 5
_unreachable_until: dict[str, float] = {}
"""By alias. A request makes several calls, and each would wait out the pool's timeout."""
_locked_until: dict[str, float] = {}
"""By step, since a lock may stop writes and not reads. Requests that each waited for it would take every thread."""
_LOCK_NOT_AVAILABLE = "55P03"
_failing = threading.Event()
"""Set from a failure until the next write, since a full or locked database can still be read."""


def _note_failure(error: Error) -> None:
    if not _failing.is_set():
        _failing.set()
        cause = " ".join(str(error).split())
        log.warning("The ledger's database failed (%s). There are no new edits or pings until it is back.", cause)


def _note_write() -> None:
    if _failing.is_set():
        _failing.clear()
        log.warning("The ledger's database is working again.")


def _met_a_lock(error: Error) -> bool:
    """PostgreSQL gave up waiting, so the statement surely did nothing."""
    return getattr(error.__cause__, "sqlstate", None) == _LOCK_NOT_AVAILABLE


@contextmanager
def ledger_connection(step: str = "") -> Iterator[BaseDatabaseWrapper]:
    """A named step that has met a lock is not tried again for a moment."""
    connection = connections[router.db_for_write(SealedRecord)]
    if time.monotonic() < _unreachable_until.get(connection.alias, 0):
        raise LedgerUnavailable("the ledger's database could not be reached a moment ago")
    if step in _locked_until and time.monotonic() < _locked_until[step]:
        raise LedgerUnavailable("the ledger's table was locked a moment ago")
    try:
        yield connection
    except Error as error:
        if step and _met_a_lock(error):
            _locked_until[step] = time.monotonic() + _RETRY_SECONDS
        if connection.vendor == "postgresql" and connection.connection is None:
            _unreachable_until[connection.alias] = time.monotonic() + _RETRY_SECONDS
        connection.close()
        _note_failure(error)
        raise LedgerUnavailable(f"the ledger's database failed: {error}") from None
    finally:
        # A pooled connection goes back; a lasting one stays.
        if connection.settings_dict["CONN_MAX_AGE"] is not None:
            connection.close()


def _run(connection: BaseDatabaseWrapper, start: str, values: Sequence[object]) -> list[tuple[Any, ...]]:
    """Runs a statement that ends with a list of the values."""
    places = ", ".join(["?" if connection.vendor == "sqlite" else "%s"] * len(values))
    if connection.connection is None:
        connection.ensure_connection()
    with connection.wrap_database_errors:
        cursor = connection.connection.execute(f"{start}({places})", values)
        return cursor.fetchall() if cursor.description else []


def _outlasting(warm_until: float) -> Greatest:
    return Greatest("expires_at", warm_until + KEPT_WHEN_COLD)


class DatabaseStore:
    def salt(self, tenant: str) -> bytes:
        with ledger_connection():
            return bytes(Salt.objects.get_or_create(tenant=tenant, defaults={"value": os.urandom(32)})[0].value)

    def fetch(self, ids: Sequence[str]) -> list[LedgerRow]:
        rows = []
        with ledger_connection("fetch") as connection:
            for start in range(0, len(ids), _IDS_PER_QUERY):
                found = _run(connection, _SELECT, ids[start : start + _IDS_PER_QUERY])
                rows += [LedgerRow(**dict(zip(_COLUMNS, values, strict=True))) for values in found]
        return rows

    def insert(self, row: LedgerRow) -> bool:
        with ledger_connection("insert") as connection:
            # A failure to connect leaves no doubt.
            connection.ensure_connection()
            try:
                _run(connection, _INSERT, _values_of(row))
            except IntegrityError:
                return False
            except Error as error:
                # SQLite runs in this process, so its failures are certain.
                if connection.vendor == "sqlite" or _met_a_lock(error):
                    raise
                connection.close()
                _note_failure(error)
                raise WriteUnconfirmed(f"the ledger's database did not confirm a write: {error}") from None
        _note_write()
        return True

    def touch(self, row_id: str, *, sent_at: float, warm_until: float, expires_at: float) -> None:
        with ledger_connection():
            row = SealedRecord.objects.filter(id=row_id)
            row.update(sent_at=sent_at, warm_until=warm_until, expires_at=Greatest("expires_at", expires_at))
        _note_write()

    def renew(self, row_id: str, now: float) -> None:
        with ledger_connection():
            SealedRecord.objects.filter(id=row_id).update(expires_at=_outlasting(now))

    def latest_note(self, session_key: str) -> bytes | None:
        with ledger_connection():
            notes = (
                SealedRecord.objects.filter(session_key=session_key).exclude(note=b"").values_list("note", flat=True)
            )
            note = notes.order_by("-sent_at").first()
        return bytes(note) if note else None

    def warm_until(self, thread: str) -> float:
        with ledger_connection():
            return SealedRecord.objects.filter(thread=thread).aggregate(last=Max("warm_until"))["last"] or 0.0

    def claim_ping(self, row_id: str, *, sent_at: float, after: float, at: float, warm_until: float) -> bool:
        later = SealedRecord.objects.filter(
            session_key=OuterRef("session_key"), thread=OuterRef("thread"), sent_at__gt=sent_at
        )
        # Where a thread's steps leave notes, a request without one is a side request.
        goes_on = Exists(later.exclude(note=b"")) | (Q(note=b"") & Exists(later))
        with ledger_connection():
            unclaimed = SealedRecord.objects.filter(~goes_on, id=row_id, pinged_at__lte=after)
            warmer = Greatest("warm_until", warm_until)
            return bool(unclaimed.update(pinged_at=at, warm_until=warmer, expires_at=_outlasting(warm_until)))

    def confirm_ping(self, row_id: str, *, until: float, tokens: int) -> None:
        with ledger_connection():
            SealedRecord.objects.filter(id=row_id).update(pings=F("pings") + 1, kept_until=until, kept_tokens=tokens)

    def note_baseline(self, row_id: str, baseline: bytes) -> None:
        with ledger_connection():
            SealedRecord.objects.filter(id=row_id).update(baseline=baseline)

    def baselines(self, session_key: str) -> list[tuple[str, bytes]]:
        rows = SealedRecord.objects.filter(session_key=session_key, baseline__isnull=False).order_by("-sent_at")
        with ledger_connection():
            return [(row_id, bytes(baseline or b"")) for row_id, baseline in rows.values_list("id", "baseline")]
