"""Originals in the cache that workers share, so that any of them can answer `GET /expand`."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.core.cache import cache

from proxy.ledger.sealing import row_id, seal, secret, unseal

log = logging.getLogger(__name__)

Key = tuple[str, str, str]
"""Tenant, session and marker id."""
_RETRY_S = 5


class SharedStash:
    """Each is sealed under its key and the tenant's salt, none of which the cache holds. A purge removes the salt."""

    def __init__(self, salt: Callable[[str], bytes], ttl_s: int) -> None:
        self._salt, self._ttl_s = salt, ttl_s
        self._retry_at = 0.0

    def put(self, key: Key, original: str) -> None:
        if time.monotonic() >= self._retry_at:
            with self._failing_open():
                own = self._secret(key)
                name = f"original:{row_id(own)}"
                if not cache.touch(name, self._ttl_s):
                    cache.set(name, seal(own, original.encode(errors="surrogatepass")), self._ttl_s)

    def get(self, key: Key) -> str | None:
        with self._failing_open():
            own = self._secret(key)
            if sealed := cache.get(f"original:{row_id(own)}"):
                return unseal(own, sealed).decode(errors="surrogatepass")
        return None

    def _secret(self, key: Key) -> bytes:
        return secret(self._salt(key[0]), b"original", ascii(key).encode())

    @contextmanager
    def _failing_open(self) -> Iterator[None]:
        """A request waits for `put`, so a cache that is down is left alone for a while."""
        try:
            yield
        except Exception as error:
            self._retry_at = time.monotonic() + _RETRY_S
            log.debug("Originals are not being shared: %s", error)
