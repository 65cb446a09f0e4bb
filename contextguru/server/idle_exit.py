"""--idle-exit: a proxy that was started on demand leaves when nobody uses it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from proxy.caller import Admit, Caller, RequestHead
from proxy.clock import Clock
from proxy.outcome import Outcome

log = logging.getLogger(__name__)


class IdleExit:
    """Only admitted requests and pings are activity, so a health check or an open dashboard keeps nothing alive."""

    def __init__(self, seconds: float, clock: Clock) -> None:
        self._seconds, self._clock = seconds, clock
        self._under_way, self._last = 0, self._now()

    def _now(self) -> float:
        """Setting the clock passes no time."""
        return self._clock.now() - self._clock.setting()

    def watching(self, admit: Admit) -> Admit:
        @asynccontextmanager
        async def watched(head: RequestHead) -> AsyncIterator[Caller]:
            async with admit(head) as caller:
                self._under_way += 1
                try:
                    yield caller
                finally:
                    self._under_way -= 1
                    self._last = self._now()

        return watched

    def record(self, outcome: Outcome) -> None:
        """Pings are under an hour apart and the limit is an hour at least, so none is ever left due."""
        self._last = self._now()

    async def wait(self, stop: Callable[[], None], *, check_every: float = 30) -> None:
        while self._under_way or self._now() - self._last < self._seconds:
            await asyncio.sleep(check_every)
        log.info("Stopping: no request for %g hours (--idle-exit)", self._seconds / 3600)
        stop()
