"""Rate and concurrency limits, counted in Django's cache. While that is down, each process counts for itself."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from django.core.cache import BaseCache, caches
from django.core.cache.backends.locmem import LocMemCache

from dashboard import health
from proxy.errors import Refused
from tenants.models import digest

Result = TypeVar("Result")

WINDOW_S = 60
LEASE_S = 30
"""A slot that is not renewed frees itself, so that a killed worker holds none."""
_RETRY_S = 5


class Counters:
    def __init__(self) -> None:
        self._own = LocMemCache(f"limits-{id(self)}", {"OPTIONS": {"MAX_ENTRIES": 100_000}})
        self._retry_at = 0.0

    @property
    def in_memory(self) -> bool:
        """If not, every method waits for the network."""
        return isinstance(caches["default"], LocMemCache)

    def _using_cache(self, work: Callable[[BaseCache], Result]) -> Result:
        if not self.in_memory and time.monotonic() >= self._retry_at:
            try:
                result = work(caches["default"])
            except Exception:
                self._retry_at = time.monotonic() + _RETRY_S
                health.degraded("redis", health.REDIS_DOWN)
            else:
                health.working("redis")
                return result
        return work(self._own)

    def count(self, key: str, add: int = 1) -> tuple[int, int]:
        """The uses in the minute that the first of them began, and the seconds that are left of it."""

        def work(cache: BaseCache) -> tuple[int, int]:
            now = time.time()
            start = cache.get_or_set(f"window:{key}", now, WINDOW_S) or now
            # Named after its window: a counter that a race left without an expiry is never read again.
            counter, uses = f"uses:{key}:{start}", add
            if not cache.add(counter, add, 2 * WINDOW_S):
                with suppress(ValueError):
                    uses = cache.incr(counter, add)
            return uses, max(1, math.ceil(start + WINDOW_S - now))

        return self._using_cache(work)

    def take_slot(self, key: str, limit: int) -> str | None:
        slots = _slots(key, limit)

        def work(cache: BaseCache) -> str | None:
            taken = {} if cache is self._own else cache.get_many(slots)
            return next((slot for slot in slots if slot not in taken and cache.add(slot, 1, LEASE_S)), None)

        return self._using_cache(work)

    def slots_taken(self, key: str, limit: int) -> int:
        return self._using_cache(lambda cache: len(cache.get_many(_slots(key, limit))))

    def renew(self, slot: str) -> None:
        self._using_cache(lambda cache: cache.set(slot, 1, LEASE_S))

    def free(self, slot: str) -> None:
        self._own.delete(slot)
        self._using_cache(lambda cache: cache.delete(slot))


def _slots(key: str, limit: int) -> list[str]:
    return [f"slot:{key}:{number}" for number in range(limit)]


counters = Counters()


def attempt(what: str, limit: int, *who: str) -> None:
    """Counts one attempt against each of `who`, and refuses it if any has had `limit` this minute."""
    for each in who:
        uses, wait = counters.count(digest(f"{what}:{each}"))
        if uses > limit:
            raise Refused(429, "rate_limit", f"Too many {what}. Try again in {wait} seconds.", retry_after=wait)
