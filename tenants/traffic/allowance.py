"""Holds each account to its rate and its concurrency."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

from proxy.errors import Refused
from tenants.limits import Counters

_SLOT_RETRIES, _SLOT_RETRY_S = 5, 0.05


class Allowance:
    def __init__(self, counters: Counters, *, rpm: int, concurrent: int) -> None:
        self._counters, self._rpm, self._concurrent = counters, rpm, concurrent
        self._threads = None if counters.in_memory else ThreadPoolExecutor(16, thread_name_prefix="limits")
        self._held: set[str] = set()

    @asynccontextmanager
    async def __call__(self, tenant: str) -> AsyncIterator[None]:
        if not (self._rpm or self._concurrent):
            yield
            return
        slot = await self._take_soon(tenant)
        if slot is None:
            yield
            return
        self._held.add(slot)
        try:
            yield
        finally:
            self._held.discard(slot)
            await asyncio.shield(self._run(lambda: self._counters.free(slot)))

    async def _take_soon(self, tenant: str) -> str | None:
        """A client has its whole reply a moment before the slot is free, and its next request must not be refused."""
        for _ in range(_SLOT_RETRIES):
            try:
                return await self._run(lambda: self._take(tenant))
            except Refused as refusal:
                if refusal.reason != "concurrency":
                    raise
            await asyncio.sleep(_SLOT_RETRY_S)
        return await self._run(lambda: self._take(tenant))

    async def _run(self, work: Callable[[], str | None]) -> str | None:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work) if self._threads else work()

    def _take(self, tenant: str) -> str | None:
        slot = self._counters.take_slot(tenant, self._concurrent) if self._concurrent else None
        if self._concurrent and slot is None:
            message = f"This account already has {self._concurrent} requests under way in context-guru."
            raise Refused(429, "concurrency", message, retry_after=1)
        uses, wait = self._counters.count(tenant) if self._rpm else (0, 0)
        if uses > self._rpm:
            if slot:
                self._counters.free(slot)
            message = f"This account may send {self._rpm} requests a minute through context-guru."
            raise Refused(429, "rate_limit", message, retry_after=wait)
        return slot

    def has_headroom(self, tenant: str) -> bool:
        """Whether a quarter of each limit is unused, so that a ping would take nothing from the agent. Blocks."""
        return (not self._rpm or self._counters.count(tenant, 0)[0] < 0.75 * self._rpm) and (
            not self._concurrent or self._counters.slots_taken(tenant, self._concurrent) < 0.75 * self._concurrent
        )

    def renew(self) -> None:
        """Keeps the slots of the requests that are still under way. Blocks."""
        for slot in self._held.copy():
            if slot in self._held:
                self._counters.renew(slot)
