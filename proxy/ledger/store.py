"""Where sealed records are kept."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from cachetools import LRUCache

from proxy.errors import GuruError

KEPT_WHEN_COLD = 3 * 86400
"""How long a thread with nothing to repeat outlasts its cache. Over a weekend, so that few go on with less."""


class LedgerUnavailable(GuruError):
    pass


class WriteUnconfirmed(LedgerUnavailable):
    """A record was sent to the store and no answer came, so it may be there."""


@dataclass(frozen=True, kw_only=True)
class LedgerRow:
    id: str
    tenant: str
    thread: str
    session_key: str
    sent_at: float
    warm_until: float
    expires_at: float
    note: bytes
    record: bytes
    pinged_at: float = 0.0
    pings: int = 0
    kept_until: float = 0.0
    kept_tokens: int = 0


class LedgerStore(Protocol):
    """Every method may raise `LedgerUnavailable`."""

    def salt(self, tenant: str) -> bytes: ...
    def fetch(self, ids: Sequence[str]) -> list[LedgerRow]: ...
    def insert(self, row: LedgerRow) -> bool:
        """False if another writer was first."""

    def touch(self, row_id: str, *, sent_at: float, warm_until: float, expires_at: float) -> None:
        """The row never expires sooner for it."""

    def renew(self, row_id: str, now: float) -> None:
        """Once this returns, no more of the row's thread expires for `KEPT_WHEN_COLD`."""

    def latest_note(self, session_key: str) -> bytes | None: ...
    def warm_until(self, thread: str) -> float: ...
    def claim_ping(self, row_id: str, *, sent_at: float, after: float, at: float, warm_until: float) -> bool:
        """False if the thread has had a request since `sent_at`, or a ping since `after`."""

    def confirm_ping(self, row_id: str, *, until: float, tokens: int) -> None: ...
    def note_baseline(self, row_id: str, baseline: bytes) -> None: ...
    def baselines(self, session_key: str) -> list[tuple[str, bytes]]:
        """With the id of each one's row, the newest first."""


class MemoryStore:
    """For observe mode and replay, which one thread drives. Past `max_bytes` the least recently used rows go."""

    def __init__(self, max_bytes: int = 64 << 20) -> None:
        self._salts: dict[str, bytes] = {}
        self._rows: LRUCache[str, LedgerRow] = LRUCache(max_bytes, getsizeof=lambda row: len(row.record) + 1000)
        self._notes: LRUCache[str, bytes] = LRUCache(10_000)
        self._warmth: LRUCache[str, float] = LRUCache(10_000)
        self._baselines: LRUCache[str, dict[str, bytes]] = LRUCache(10_000)

    def salt(self, tenant: str) -> bytes:
        return self._salts.setdefault(tenant, os.urandom(32))

    def fetch(self, ids: Sequence[str]) -> list[LedgerRow]:
        return [self._rows[row_id] for row_id in ids if row_id in self._rows]

    def insert(self, row: LedgerRow) -> bool:
        if row.id in self._rows:
            return False
        self._keep(row)
        return True

    def touch(self, row_id: str, *, sent_at: float, warm_until: float, expires_at: float) -> None:
        if row := self._rows.get(row_id):
            self._keep(replace(row, sent_at=sent_at, warm_until=warm_until))

    def renew(self, row_id: str, now: float) -> None:
        """Nothing expires here."""

    def _keep(self, row: LedgerRow) -> None:
        self._rows[row.id] = row
        self._warmth[row.thread] = max(row.warm_until, self.warm_until(row.thread))
        if row.note:
            self._notes[row.session_key] = row.note

    def latest_note(self, session_key: str) -> bytes | None:
        return self._notes.get(session_key)

    def warm_until(self, thread: str) -> float:
        return self._warmth.get(thread, 0.0)

    def claim_ping(self, row_id: str, *, sent_at: float, after: float, at: float, warm_until: float) -> bool:
        """With one worker, a later request has already ended the hold."""
        if row := self._rows.get(row_id):
            self._rows[row_id] = replace(row, pinged_at=at)
            self._warmth[row.thread] = max(warm_until, self.warm_until(row.thread))
        return row is not None

    def confirm_ping(self, row_id: str, *, until: float, tokens: int) -> None:
        if row := self._rows.get(row_id):
            self._rows[row_id] = replace(row, pings=row.pings + 1, kept_until=until, kept_tokens=tokens)

    def note_baseline(self, row_id: str, baseline: bytes) -> None:
        if row := self._rows.get(row_id):
            self._baselines.setdefault(row.session_key, {})[row_id] = baseline

    def baselines(self, session_key: str) -> list[tuple[str, bytes]]:
        return list(reversed(self._baselines.get(session_key, {}).items()))
