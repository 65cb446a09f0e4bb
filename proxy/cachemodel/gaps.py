"""How long an account's threads have stayed idle, by what they were waiting for."""

import math
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from proxy.cachemodel.lifetimes import HOUR

HORIZON = 8 * HOUR
"""No schedule holds a cache for longer, so a thread that is silent this long counts as gone."""
REMEMBERED = 5000
REFRESH_SECONDS = 900
_STARTED = attrgetter("started")


class Pause(NamedTuple):
    """A kind of pause: what is known, as it begins, of how long it will be."""

    attended: bool
    """A person may answer. Not so for a sub-agent or a one-shot run."""
    waiting_for: str
    long_running: bool = False
    """The thread began over an hour ago. Such a thread is come back to far more often."""

    @classmethod
    def of(cls, *, attended: bool, waiting_for: str, age: float) -> "Pause":
        return cls(attended, waiting_for, attended and waiting_for == "human" and age > HOUR)


@dataclass(frozen=True, eq=False)
class IdleGaps:
    seconds: Mapping[Pause, Sequence[float]] = field(default_factory=dict)
    """Sorted. Infinite for a thread that has not come back: to leave those out would flatter every ping."""
    growth: float = 0.0
    """The share of an attended thread's prefix that is new on an average request."""
    losing: bool = False
    """Keeping this account's cache warm has kept costing more than it saved."""

    def longer_than(self, pause: Pause, seconds: float) -> int:
        gaps = self.seconds.get(pause, ())
        return len(gaps) - bisect_right(gaps, seconds)


NO_GAPS = IdleGaps()


@dataclass(slots=True)
class _Gap:
    pause: Pause
    thread_began: float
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

    def note(self, thread: Hashable, at: float, prefix: int, *, attended: bool, waiting_for: str) -> None:
        if previous := self._open.get(thread):
            previous.ended = at
        began = previous.thread_began if previous else at
        grown = prefix - previous.prefix if previous and previous.prefix <= prefix else prefix
        pause = Pause.of(attended=attended, waiting_for=waiting_for, age=at - began)
        self._open[thread] = _Gap(pause, began, at, prefix, grown)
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
            if gap.pause.attended:
                grown, held = grown + gap.grown, held + gap.prefix
        return IdleGaps({pause: sorted(gaps) for pause, gaps in seconds.items()}, grown / held if held else 0.0)
