"""Time, injected, so that replay and tests run hours in seconds."""

import sys
import time
from collections.abc import Callable


class Clock:
    def now(self) -> float:
        """Seconds since the epoch."""
        return time.time()

    def setting(self) -> float:
        """Grows by as much as someone sets the clock forward, but not while the machine sleeps. Needs Linux."""
        return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) if sys.platform == "linux" else 0.0

    def never_ahead(self) -> Callable[[], float]:
        """A `now` that does not follow when the clock is later set forward, for deciding what is old enough to go."""
        setting = self.setting()
        return lambda: self.now() - max(0.0, self.setting() - setting)


class VirtualClock(Clock):
    """Stands still until it is moved."""

    def __init__(self, start: float = 1_800_000_000.0) -> None:
        self._now, self._setting = start, 0.0

    def now(self) -> float:
        return self._now

    def setting(self) -> float:
        return self._setting

    def jump(self, seconds: float) -> None:
        """Sets the clock, without any time passing."""
        self._now += seconds
        self._setting += seconds

    def advance(self, seconds: float) -> None:
        self._now += seconds

    def set(self, now: float) -> None:
        self._now = now
