"""What each thread was already sent."""

import logging
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

import msgspec
from cachetools import FIFOCache, LRUCache
from cryptography.exceptions import InvalidTag

from proxy.ledger.doubts import Doubts
from proxy.ledger.entry import Entry
from proxy.ledger.records import Record, SessionNote
from proxy.ledger.sealing import row_id, seal, unseal
from proxy.ledger.store import LedgerRow, LedgerStore, LedgerUnavailable, WriteUnconfirmed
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
    note: SessionNote | None = None
    clock_setting: float | None = None


class Ledger:
    def __init__(self, store: LedgerStore, *, retention: float = 30 * _DAY, memory_bytes: int = 24 << 20) -> None:
        self.store = store
        self._retention = retention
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

    def remembered(self, secrets: Iterable[bytes]) -> tuple[Entry | None, list[bytes]]:
        """The first of the secrets that memory holds, and those that came before it."""
        missing: list[bytes] = []
        for secret in secrets:
            if entry := self._recent(secret):
                return entry, missing
            missing.append(secret)
        return None, missing

    def find(self, secrets: Iterable[bytes]) -> Entry | None:
        """The entry under the first of the secrets that has one."""
        entry, missing = self.remembered(secrets)
        rows = {row.id: row for row in self.store.fetch([row_id(secret) for secret in missing])} if missing else {}
        found = next((secret for secret in missing if row_id(secret) in rows), None) if rows else None
        return self._load(found, rows) if found else entry

    def _load(self, secret: bytes, rows: dict[str, LedgerRow]) -> Entry | None:
        opened: list[tuple[bytes, Record, LedgerRow]] = []
        entry = None
        while secret and not (entry := self._recent(secret)):
            row = rows.get(row_id(secret)) or next(iter(self.store.fetch([row_id(secret)])), None)
            if row is None:
                break
            try:
                opened.append((secret, read_record(unseal(secret, bytes(row.record))), row))
            except (InvalidTag, ValueError):
                _warn_of_damage(row.id)
                raise LedgerUnavailable(f"ledger record {row.id} is damaged") from None
            secret = opened[-1][1].parent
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
            if winner := self.find([secret]):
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
        return self._keep(_entry(secret, record, parent, row, metadata))

    @property
    def has_held(self) -> bool:
        return bool(self._held)

    def save_held(self) -> None:
        """The thread's next request may go to another worker, which must find these."""
        with self._lock:
            secrets = list(self._held)
        self._save(secrets)

    def resend(self, entry: Entry, metadata: RowMetadata) -> Entry:
        """Notes that a recorded request went upstream again."""
        entry = replace(entry, sent_at=metadata.sent_at, clock_setting=metadata.clock_setting)
        with self._lock:
            self._entries[entry.secret] = entry
        with suppress(LedgerUnavailable):
            self._save_ancestors(entry)
            self.store.touch(row_id(entry.secret), sent_at=metadata.sent_at, warm_until=metadata.warm_until)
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
        retention = (
            max(self._retention, _BOUND_RETENTION if metadata.bound else 0) if self._retention else 100 * 365 * _DAY
        )
        return LedgerRow(
            id=row_id(secret),
            tenant=metadata.tenant,
            thread=record.root,
            session_key=row_id(metadata.session_key),
            sent_at=metadata.sent_at,
            warm_until=metadata.warm_until,
            expires_at=metadata.sent_at + retention,
            note=seal(metadata.session_key, msgspec.msgpack.encode(metadata.note)) if metadata.note else b"",
            record=seal(secret, msgspec.msgpack.encode(record)),
        )

    def _recent(self, secret: bytes) -> Entry | None:
        with self._lock:
            return self._entries.get(secret)

    def _keep(self, entry: Entry) -> Entry:
        with self._lock:
            return self._entries.setdefault(entry.secret, entry)


@lru_cache(1000)
def _warn_of_damage(row: str) -> None:
    log.warning("Ledger record %s is damaged, so its thread goes on without its edits.", row)


def _entry(secret: bytes, record: Record, parent: Entry | None, row: LedgerRow, metadata: RowMetadata) -> Entry:
    return Entry(secret, record, parent, row.sent_at, len(row.record) + _ENTRY_OVERHEAD, metadata.clock_setting)
