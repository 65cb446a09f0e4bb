"""Recent originals, for `GET /expand`. The model's own recovery does not depend on it."""

import threading
from collections.abc import Callable
from contextlib import suppress

from cachetools import TTLCache

from proxy.clock import Clock
from proxy.pipeline.shared_stash import Key, SharedStash

_MAX_BYTES = 64 << 20
_KEPT_SECONDS = 1800


class Stash:
    def __init__(self, clock: Clock) -> None:
        self.texts: TTLCache[Key, str] = TTLCache(_MAX_BYTES, _KEPT_SECONDS, clock.now, len)
        self._lock = threading.Lock()
        self._shared: SharedStash | None = None

    def share(self, salt: Callable[[str], bytes]) -> None:
        """From now on other workers can read what is put here, and this one what they put."""
        self._shared = SharedStash(salt, _KEPT_SECONDS)

    def put(self, tenant: str, session: str, marker_id: str, original: str) -> None:
        with self._lock, suppress(ValueError):
            self.texts[tenant, session, marker_id] = original
        if self._shared:
            self._shared.put((tenant, session, marker_id), original)

    def get(self, tenant: str, session: str, marker_id: str) -> str | None:
        key = tenant, session, marker_id
        with self._lock:
            original = self.texts.get(key)
        return self._shared.get(key) if original is None and self._shared else original

    def forget(self, tenant: str) -> None:
        with self._lock:
            for key in [key for key in self.texts if key[0] == tenant]:
                self.texts.pop(key, None)
