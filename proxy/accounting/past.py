"""What the accountant remembers of a thread's earlier requests."""

import threading
from dataclasses import dataclass

from cachetools import LRUCache

from proxy.ledger.claims import request_row
from proxy.ledger.entry import Entry
from proxy.ledger.store import LedgerRow, LedgerStore
from proxy.pipeline.request import Prepared, Shaped
from proxy.usage import Usage

_REMEMBERED = 16_384


@dataclass(frozen=True)
class EarlierUsage:
    """What the provider reported, where this process saw it."""

    same: Usage | None = None
    """For this very request, if it is a repeat."""
    previous: Usage | None = None
    before_previous: Usage | None = None


class PastRequests:
    def __init__(self, store: LedgerStore) -> None:
        self._store = store
        self._usage: LRUCache[bytes, Usage] = LRUCache(_REMEMBERED)
        self._last_read: LRUCache[bytes, float] = LRUCache(_REMEMBERED)
        self._lock = threading.Lock()

    def usage_before(self, shaped: Shaped | None) -> EarlierUsage:
        entry: Entry | None = shaped.entry if shaped else None
        found: list[Usage | None] = []
        with self._lock:
            while entry and len(found) < 3:
                found.append(self._usage.get(entry.secret))
                entry = entry.parent
        return EarlierUsage(*found)

    def note_usage(self, shaped: Shaped, usage: Usage) -> None:
        with self._lock:
            self._usage[shaped.entry.secret] = usage

    def note_read(self, shaped: Shaped) -> bool:
        """Whether a side request or a rewind had read the same prefix, and so kept it warm without us."""
        if not (parent := shaped.entry.parent):
            return False
        now, before = shaped.entry.sent_at, self._last_read.get(parent.secret)
        self._last_read[parent.secret] = now
        return before is not None and now - before <= shaped.conversation.cache_lifetime.seconds

    def before_pause(self, prepared: Prepared, shaped: Shaped) -> LedgerRow | None:
        """The previous request's row, if the pause since was long enough for a ping or a miss."""
        config, parent = prepared.request.caller.config.cache, shaped.entry.parent
        idle = (config.keepalive_idle_seconds, config.keepalive_idle_seconds_1h)
        return request_row(parent, self._store) if parent and prepared.sent_at - parent.sent_at >= min(idle) else None
