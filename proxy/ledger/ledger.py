"""What each thread was already sent."""

import logging
import math
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from cachetools import FIFOCache, LRUCache
from cryptography.exceptions import InvalidTag

from proxy.ledger.doubts import Doubts
from proxy.ledger.entry import Entry
from proxy.ledger.packing import pack
from proxy.ledger.records import Record, SessionNote
from proxy.ledger.sealing import row_id, seal, unseal
from proxy.ledger.store import KEPT_WHEN_COLD, LedgerRow, LedgerStore, LedgerUnavailable, WriteUnconfirmed
from proxy.ledger.upgrade import read_note, read_record

log = logging.getLogger(__name__)

_DAY = 86400
_BOUND_RETENTION = 365 * _DAY
_ENTRY_OVERHEAD = 2000
_MOST_HELD = 20_000


@dataclass(frozen=True, kw_only=True)
class RowMetadata:
    """What the store keeps beside a record."""

    tenant: str
    session_key: bytes
    sent_at: float
    warm_until: float
    bound: bool
    lasting: bool
    """The thread holds something that must be repeated however late it goes on."""
    note: SessionNote | None = None
    clock_setting: float | None = None


class Ledger:
    def __init__(self, store: LedgerStore, *, retention: float = 30 * _DAY, memory_bytes: int = 24 << 20) -> None:
        self.store = store
        self._retention = retention
        self._surely_stored_for = min(retention or math.inf, KEPT_WHEN_COLD) / 2
        self._salts: dict[str, bytes] = {}
        self._entries: LRUCache[bytes, Entry] = LRUCache(memory_bytes, lambda entry: min(entry.size, memory_bytes))
        self._held: FIFOCache[bytes, LedgerRow] = FIFOCache(_MOST_HELD)
        self._doubts = Doubts()
        self._lock = threading.Lock()

    def salt(self, tenant: str) -> bytes:
        if (salt := self._salts.get(tenant)) is None:
            salt = self._salts[tenant] = self.store.salt(tenant)
        return salt

    def forget(self, tenant: str) -> None:
        """After its rows were purged. Under its next salt, nothing that memory holds can be found."""
        self._salts.pop(tenant, None)

    def remembered(self, secrets: Iterable[bytes], since: float = 0) -> tuple[Entry | None, list[bytes]]:
        """The first of the secrets that memory holds, and those that came before it."""
        missing: list[bytes] = []
        for secret in secrets:
            if entry := self._recent(secret, since):
                return entry, missing
            missing.append(secret)
        return None, missing

    def find(self, secrets: Iterable[bytes], now: float = 0) -> Entry | None:
        """The entry under the first of the secrets that has one.

        To go on from it, give `now`. An old one's thread may have expired, or be about to, so it is renewed and then
        read from the store, whatever memory holds. Every worker then repeats the same records.
        """
        since = now - self._surely_stored_for
        entry, missing = self.remembered(secrets, since)
        found, rows = self._fetch(missing)
        if found and rows[row_id(found)].sent_at < since:
            with suppress(LedgerUnavailable):
                self.store.renew(row_id(found), now)
            found, rows = self._fetch(missing)
        return self._load(found, rows, since) if found else entry

    def _fetch(self, secrets: list[bytes]) -> tuple[bytes | None, dict[str, LedgerRow]]:
        """The first of the secrets that has a row, and all of their rows."""
        rows = {row.id: row for row in self.store.fetch([row_id(secret) for secret in secrets])} if secrets else {}
        return next((secret for secret in secrets if row_id(secret) in rows), None) if rows else None, rows

    def _load(self, secret: bytes, rows: dict[str, LedgerRow], since: float) -> Entry | None:
        opened: list[tuple[bytes, Record, LedgerRow]] = []
        entry = None
        while secret and not (entry := self._recent(secret, since)):
            row = rows.get(row_id(secret)) or next(iter(self.store.fetch([row_id(secret)])), None)
            if row is None or (opened and row.thread != opened[-1][1].root):
                break
            try:
                opened.append((secret, read_record(unseal(secret, bytes(row.record))), row))
            except (InvalidTag, ValueError):
                _warn_of_damage(row.id)
                raise LedgerUnavailable(f"ledger record {row.id} is damaged") from None
            secret = opened[-1][1].parent
        # A request that was sent again after its record had expired began another thread, under the same secret.
        if entry and opened and entry.record.root != opened[-1][1].root:
            entry = None
        for secret, record, row in reversed(opened):
            entry = self._keep(Entry(secret, record, entry, row.sent_at, len(row.record) + _ENTRY_OVERHEAD))
        return entry

    def commit(self, secret: bytes, record: Record, parent: Entry | None, metadata: RowMetadata) -> Entry:
        """Returns the entry that stands: this one, or that of a writer who was first."""
        self._save_ancestors(parent)
        row = self._row(secret, record, metadata)
        try:
            if self.store.insert(row):
                return self._keep(_entry(secret, record, parent, row, metadata))
        except WriteUnconfirmed:
            if record.changes_request:
                self._doubts.add(row.id)
            raise
        with suppress(LedgerUnavailable):
            if winner := self.find([secret], metadata.sent_at):
                return winner
        self._doubts.add(row.id)
        raise LedgerUnavailable("another writer's record could not be read")

    def in_doubt(self, secret: bytes) -> bool:
        """Whether the store may hold edits under this secret that nobody could read back."""
        return row_id(secret) in self._doubts

    def hold(self, secret: bytes, record: Record, parent: Entry | None, metadata: RowMetadata) -> Entry:
        """Keeps in memory what could not be committed. `save_held` saves it, or the thread's next commit."""
        row = self._row(secret, record, metadata)
        with self._lock:
            self._held.setdefault(secret, row)
            return self._entries.setdefault(secret, _entry(secret, record, parent, row, metadata))

    @property
    def has_held(self) -> bool:
        return bool(self._held)

    def save_held(self) -> None:
        """The thread's next request may go to another worker, which must find these."""
        with self._lock:
            secrets = list(self._held)
        self._save(secrets)

    def resend(self, entry: Entry, metadata: RowMetadata) -> Entry:
        """Notes that a recorded request went upstream again, perhaps much later, or to a bound model."""
        entry = replace(entry, sent_at=metadata.sent_at, clock_setting=metadata.clock_setting)
        with self._lock:
            self._entries[entry.secret] = entry
        with suppress(LedgerUnavailable):
            self._save_ancestors(entry)
            row, expires_at = row_id(entry.secret), self._expiry(metadata)
            self.store.touch(row, sent_at=metadata.sent_at, warm_until=metadata.warm_until, expires_at=expires_at)
        return entry

    def note(self, session_key: bytes) -> SessionNote | None:
        sealed = self.store.latest_note(row_id(session_key))
        try:
            return read_note(unseal(session_key, sealed)) if sealed else None
        except (InvalidTag, ValueError):
            return None

    def _save_ancestors(self, entry: Entry | None) -> None:
        if entry and entry.secret in self._held:
            self._save(ancestor.secret for ancestor in entry.path())

    def _save(self, secrets: Iterable[bytes]) -> None:
        for secret in secrets:
            with self._lock:
                row = self._held.get(secret)
            # A purged tenant's rows must not come back.
            if row and row.tenant in self._salts:
                self.store.insert(row)
            with self._lock:
                self._held.pop(secret, None)

    def _row(self, secret: bytes, record: Record, metadata: RowMetadata) -> LedgerRow:
        return LedgerRow(
            id=row_id(secret),
            tenant=metadata.tenant,
            thread=record.root,
            session_key=row_id(metadata.session_key),
            sent_at=metadata.sent_at,
            warm_until=metadata.warm_until,
            expires_at=self._expiry(metadata),
            note=seal(metadata.session_key, pack(metadata.note)) if metadata.note else b"",
            record=seal(secret, pack(record)),
        )

    def _expiry(self, metadata: RowMetadata) -> float:
        """A thread expires whole, with its latest record. So one late edit keeps all that came before it."""
        if not self._retention:
            return metadata.sent_at + 100 * 365 * _DAY
        if metadata.lasting:
            return metadata.sent_at + max(self._retention, _BOUND_RETENTION if metadata.bound else 0)
        return min(metadata.warm_until + KEPT_WHEN_COLD, metadata.sent_at + self._retention)

    def _recent(self, secret: bytes, since: float) -> Entry | None:
        with self._lock:
            entry = self._entries.get(secret)
        return entry if entry and entry.sent_at >= since else None

    def _keep(self, entry: Entry) -> Entry:
        with self._lock:
            self._entries[entry.secret] = entry
        return entry


@lru_cache(1000)
def _warn_of_damage(row: str) -> None:
    log.warning("Ledger record %s is damaged, so its thread goes on without its edits.", row)


def _entry(secret: bytes, record: Record, parent: Entry | None, row: LedgerRow, metadata: RowMetadata) -> Entry:
    return Entry(secret, record, parent, row.sent_at, len(row.record) + _ENTRY_OVERHEAD, metadata.clock_setting)
