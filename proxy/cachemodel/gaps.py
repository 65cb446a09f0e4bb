"""How long an account's threads have stayed idle, by what they were waiting for."""

import math
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

HORIZON = 4 * 3600
"""No schedule holds a cache for longer, so a thread that is silent this long counts as gone."""
REMEMBERED = 5000
REFRESH_SECONDS = 900

Pause = tuple[bool, str]
"""Whether the thread is a main one, and what it waits for."""
_STARTED = attrgetter("started")


@dataclass(frozen=True, eq=False)
class IdleGaps:
    seconds: Mapping[Pause, Sequence[float]] = field(default_factory=dict)
    """Sorted. Infinite for a thread that has not come back: to leave those out would flatter every ping."""
    growth: float = 0.0
    """The share of a main thread's prefix that is new on an average request."""

    def longer_than(self, pause: Pause, seconds: float) -> int:
        gaps = self.seconds.get(pause, ())
        return len(gaps) - bisect_right(gaps, seconds)


NO_GAPS = IdleGaps()


@dataclass(slots=True)
class _Gap:
    pause: Pause
    started: float
    prefix: int
    grown: int
    ended: float = math.inf


class GapLog:
    """Takes each thread's requests in order, and tells what could have been known at any moment."""

    def __init__(self) -> None:
        self._gaps: list[_Gap] = []
        self._open: dict[Hashable, _Gap] = {}
        self._known = (-math.inf, NO_GAPS)

    def note(self, thread: Hashable, pause: Pause, at: float, prefix: int) -> None:
        if previous := self._open.get(thread):
            previous.ended = at
        grown = prefix - previous.prefix if previous and previous.prefix <= prefix else prefix
        self._open[thread] = _Gap(pause, at, prefix, grown)
        insort(self._gaps, self._open[thread], key=_STARTED)

    def known_at(self, now: float) -> IdleGaps:
        """As of the last refresh, which is how a running proxy has them."""
        refreshed = now // REFRESH_SECONDS * REFRESH_SECONDS
        if self._known[0] != refreshed:
            self._known = refreshed, self.before(refreshed)
        return self._known[1]

    def before(self, now: float) -> IdleGaps:
        last = bisect_left(self._gaps, now, key=_STARTED)
        seconds: defaultdict[Pause, list[float]] = defaultdict(list)
        grown = held = 0
        for gap in self._gaps[max(0, last - REMEMBERED) : last]:
            length = gap.ended - gap.started
            seconds[gap.pause].append(length if gap.ended < now and length <= HORIZON else math.inf)
            if gap.pause[0]:
                grown, held = grown + gap.grown, held + gap.prefix
        return IdleGaps({pause: sorted(gaps) for pause, gaps in seconds.items()}, grown / held if held else 0.0)
