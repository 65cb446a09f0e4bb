"""Totals over time."""

# mypy: disable-error-code="prop-decorator"

from collections import defaultdict
from collections.abc import Mapping
from typing import Literal

from django.db.models import F, Q
from ninja.errors import HttpError
from pydantic import computed_field

from dashboard.filters import MAX_TIME_MS, Selection
from dashboard.reports.measures import Sums, measure_by
from dashboard.reports.totals import ACTIVITY, Activity, Report, percent
from proxy.clock import Clock

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000
MAX_BUCKETS = 50_000
_ROUND_WIDTHS = (
    *(count * SECOND for count in (1, 5, 10, 30)),
    *(count * MINUTE for count in (1, 2, 5, 10, 15, 30)),
    *(count * HOUR for count in (1, 2, 3, 6, 12)),
    *(count * DAY for count in (1, 2, 7, 14, 30, 90, 365)),
)
_AUTO_BUCKETS = 60
_DEFAULT_BUCKETS = 240


class Bucket(Activity):
    ts: int
    """Its start."""
    cumulative_saved_usd: float = 0.0
    """`total_saved_usd`, from the first bucket up to this one."""

    @computed_field
    @property
    def input_pct(self) -> dict[str, float | None]:
        """Each tier's share of the input tokens."""
        tiers = {"fresh_input": self.fresh_input, "cache_read": self.cache_read, "cache_write": self.cache_write}
        return {name: percent(tokens, sum(tiers.values())) for name, tokens in tiers.items()}


class Series(Report):
    bucket_ms: int
    buckets: list[Bucket]
    """Oldest first. A bucket with no rows is left out."""


def series(selection: Selection, bucket: int | Literal["auto"] | None) -> Series:
    width = _width(bucket, _span(selection))
    found = ACTIVITY.by(selection, F("ts") / width) if width % HOUR else _from_hours(selection, width // HOUR)
    buckets = [Bucket(ts=index * width, **found[index]) for index in sorted(found)]
    saved = 0.0
    for each in buckets:
        saved += each.total_saved_usd or 0.0
        each.cumulative_saved_usd = saved
    return Series(bucket_ms=width, buckets=buckets)


def _from_hours(selection: Selection, hours: int) -> Mapping[int, Sums]:
    """An index has the rows in the order of their hours, which spares the database from sorting them all."""
    bounds = Q(hour__gte=(selection.since or 0) // HOUR, hour__lte=(selection.until or MAX_TIME_MS) // HOUR)
    by_hour = measure_by(selection.narrowed(bounds).traffic(), F("hour"), ACTIVITY.traffic)
    found = defaultdict(dict, measure_by(selection.eventful(), F("hour") / hours, ACTIVITY.eventful))
    for hour, sums in by_hour.items():
        bucket = found[hour // hours]
        for name, value in sums.items():
            bucket[name] = bucket.get(name, 0) + value
    return found


def _span(selection: Selection) -> int:
    """The range that was asked for. An open start is the first row; an open end the last row, or now if none."""
    times = selection.rows().order_by("ts").values_list("ts", flat=True)
    start = selection.since or times.first()
    end = selection.until or times.last() or int(Clock().now() * 1000)
    return 0 if start is None else end - start


def _width(bucket: int | Literal["auto"] | None, span: int) -> int:
    if isinstance(bucket, int):
        if bucket < (least := max(SECOND, -(-span // MAX_BUCKETS))):
            raise HttpError(400, f"bucket {bucket} is too fine for this range: use {least} ms or more")
        return bucket
    least = span // _AUTO_BUCKETS if bucket == "auto" else max(MINUTE, span // _DEFAULT_BUCKETS)
    return next((width for width in _ROUND_WIDTHS if width >= least), least)
