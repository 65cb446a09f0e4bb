"""Records that may or may not have been stored. A retry can reach any worker, so they all share this list."""

import threading
from contextlib import suppress

from cachetools import LRUCache
from django.core.cache import cache

_SECONDS = 24 * 3600


class Doubts:
    def __init__(self) -> None:
        self._own: LRUCache[str, bool] = LRUCache(10_000)
        self._lock = threading.Lock()

    def add(self, row_id: str) -> None:
        with self._lock:
            self._own[row_id] = True
        # The cache may be down as well, and each backend has errors of its own.
        with suppress(Exception):
            cache.set(f"ledger-doubt:{row_id}", True, _SECONDS)

    def __contains__(self, row_id: str) -> bool:
        with self._lock:
            if row_id in self._own:
                return True
        with suppress(Exception):
            return bool(cache.get(f"ledger-doubt:{row_id}"))
        return False
