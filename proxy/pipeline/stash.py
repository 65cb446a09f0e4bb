"""Recent originals, for `GET /expand`. The model's own recovery does not depend on it."""

import threading
from contextlib import suppress

from cachetools import TTLCache

from proxy.clock import Clock
from proxy.config import StoreConfig


class Stash:
    def __init__(self, config: StoreConfig, clock: Clock) -> None:
        self.texts: TTLCache[tuple[str, str, str], str] = TTLCache(
            config.stash_max_bytes, config.stash_ttl_seconds, clock.now, len
        )
        self._lock = threading.Lock()

    def put(self, tenant: str, session: str, marker_id: str, original: str) -> None:
        with self._lock, suppress(ValueError):
            self.texts[tenant, session, marker_id] = original

    def get(self, tenant: str, session: str, marker_id: str) -> str | None:
        with self._lock:
            return self.texts.get((tenant, session, marker_id))

    def forget(self, tenant: str) -> None:
        with self._lock:
            for key in [key for key in self.texts if key[0] == tenant]:
                self.texts.pop(key, None)
