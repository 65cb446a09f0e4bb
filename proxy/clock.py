"""Time, injected, so that replay and tests run hours in seconds."""

import time


class Clock:
    def now(self) -> float:
        """Seconds since the epoch."""
        return time.time()


class VirtualClock(Clock):
    """Stands still until it is moved."""

    def __init__(self, start: float = 1_800_000_000.0) -> None:
        self._now = start

    def now(self) -> float:
        return self._now

    def advance(self, seconds: float) -> None:
        self._now += seconds

    def set(self, now: float) -> None:
        self._now = now
