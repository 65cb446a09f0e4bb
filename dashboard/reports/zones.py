"""Buckets of time on a viewer's own clock."""

from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from django.db.models import BigIntegerField, Case, Expression, F, Value, When
from ninja.errors import HttpError

from dashboard.totals.periods import DAY_MS, QUARTER_MS, Period

_HOUR_MS, _WEEK_MS = 3_600_000, 7 * DAY_MS
_TO_MONDAY_MS = 3 * DAY_MS
"""The epoch was a Thursday."""
_LAST_MS = 4_102_444_800_000
"""The year 2100. No change of the clocks is looked for after it."""


def zone_of(name: str) -> tzinfo:
    try:
        return timezone(timedelta(minutes=int(name))) if name.lstrip("+-").isdecimal() else ZoneInfo(name)
    except (LookupError, ValueError, OSError, OverflowError):
        raise HttpError(
            400, f"bad tz={name[:60]!r}: give a name such as Asia/Kolkata, or minutes east of UTC"
        ) from None


class LocalBuckets:
    """Numbers the buckets of one width between two instants. Weeks start on Monday."""

    def __init__(self, width: int, zone: tzinfo, since: int, until: int) -> None:
        self._width, self._zone = width, zone
        self._shift = 0 if width % _WEEK_MS else _TO_MONDAY_MS
        # Up to an hour wide, a bucket would hold both halves of an hour that the clocks repeat.
        self._changes = self._find_changes(since - 2 * width, until + 2 * width) if width > _HOUR_MS else []
        self._first_offset = self._offset(self._changes[0][0] - 1 if self._changes else until)

    @property
    def longest_period(self) -> Period | None:
        """Of the totals that lie within one bucket."""
        lengths = self._width, self._first_offset, *(offset for _, offset in self._changes)
        fitting = ((Period.DAY, DAY_MS), (Period.QUARTER, QUARTER_MS))
        return next((period for period, ms in fitting if not any(length % ms for length in lengths)), None)

    @property
    def number(self) -> Expression:
        """Of the bucket that holds a row's `ts`."""
        changed = (When(ts__gte=ts, then=Value(offset)) for ts, offset in reversed(self._changes))
        return (
            F("ts") + Case(*changed, default=Value(self._first_offset), output_field=BigIntegerField())
        ) / self._width

    def start(self, number: int) -> int:
        """The first instant at which the clock shows the bucket's first time, or a later one."""
        start = number * self._width - self._first_offset
        for ts, offset in self._changes:
            if start >= ts:
                start = max(ts, number * self._width - offset)
        return start

    def _offset(self, ts: int) -> int:
        moment = datetime.fromtimestamp(min(max(ts, 0), _LAST_MS) / 1000, UTC).astimezone(self._zone)
        return (moment.utcoffset() or timedelta()) // timedelta(milliseconds=1) + self._shift

    def _find_changes(self, since: int, until: int) -> list[tuple[int, int]]:
        """Each instant at which the clocks change, and their offset from then on."""
        changes = []
        for week in range(Period.QUARTER.start(max(since, 0)), min(until, _LAST_MS), _WEEK_MS):
            if (offset := self._offset(week + _WEEK_MS)) != self._offset(week):
                quarters = range(week, week + _WEEK_MS + 1, QUARTER_MS)
                changes.append((next(ts for ts in quarters if self._offset(ts) == offset), offset))
        return changes
