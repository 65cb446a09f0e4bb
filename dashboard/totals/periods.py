"""How totals are divided: by three lengths of period, and at three levels of detail.

Every request is in nine totals. A report reads the longest periods and the least detail that can answer it.
"""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from enum import IntEnum

QUARTER_MS, DAY_MS = 900_000, 86_400_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

COLUMNS = ("tenant_id", "project", "model", "provider", "agent", "preset", "mode")
LEVELS = (COLUMNS, COLUMNS[2:], ())
"""The columns that each level tells apart. The others are empty in its totals."""
BY_ACCOUNT = 0


def level_for(columns: Iterable[str]) -> int | None:
    """The level with the least detail that has all of these. None if only single requests have them."""
    needed = set(columns)
    return max((level for level, kept in enumerate(LEVELS) if needed <= set(kept)), default=None)


class Period(IntEnum):
    """In UTC. Every time zone's midnight is the start of a quarter of an hour."""

    QUARTER = 0
    DAY = 1
    MONTH = 2

    def start(self, ts: int) -> int:
        """Of the period that holds this instant."""
        if self is Period.QUARTER:
            return ts - ts % QUARTER_MS
        day = ts // DAY_MS
        return (day if self is Period.DAY else day - (_EPOCH + timedelta(days=day)).day + 1) * DAY_MS

    def next_start(self, ts: int) -> int:
        """This instant if a period starts at it, and otherwise the start of the next."""
        start = self.start(ts)
        return ts if start == ts else self.start(start + (QUARTER_MS, DAY_MS, 31 * DAY_MS)[self])


def cover(since: int, until: int, longest: Period) -> Iterator[tuple[Period, int, int]]:
    """Runs of whole periods, as long as may be, that make up a range of whole quarters."""
    if since >= until:
        return
    if longest is Period.QUARTER:
        yield longest, since, until
        return
    shorter, first, last = Period(longest - 1), longest.next_start(since), longest.start(until)
    if first < last:
        yield longest, first, last
        yield from cover(since, first, shorter)
        yield from cover(last, until, shorter)
    else:
        yield from cover(since, until, shorter)
