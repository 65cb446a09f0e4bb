"""Totals over time."""

# mypy: disable-error-code="prop-decorator"

from datetime import UTC, tzinfo
from typing import Literal

from ninja.errors import HttpError
from pydantic import computed_field

from dashboard.filters import Selection
from dashboard.reports.totals import Activity, Report, percent
from dashboard.reports.zones import LocalBuckets
from dashboard.totals.figures import ACTIVITY
from dashboard.totals.periods import QUARTER_MS
from dashboard.totals.reading import TotalsSource, requests_since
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
    until: int
    """Its end. Where the clocks change, a bucket is longer or shorter than the others."""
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
    requests_since: int | None
    """Set if this needs single requests, and some from before this instant have been removed."""


def series(selection: Selection, bucket: int | Literal["auto"] | None, zone: tzinfo = UTC) -> Series:
    """Buckets follow the zone's clock, so that those of a day start at its midnight."""
    start, end = _range(selection)
    width = _width(bucket, end - start)
    if not isinstance(bucket, int) and requests_since(selection):
        width = max(width, QUARTER_MS)
    clock = LocalBuckets(width, zone, start, end)
    source = TotalsSource(selection, longest=clock.longest_period)
    found = source.by(ACTIVITY, clock.number)
    buckets = [Bucket(ts=clock.start(each), until=clock.start(each + 1), **found[each]) for each in sorted(found)]
    saved = 0.0
    for each in buckets:
        saved += each.total_saved_usd or 0.0
        each.cumulative_saved_usd = saved
    return Series(bucket_ms=width, buckets=buckets, requests_since=source.requests_since)


def _range(selection: Selection) -> tuple[int, int]:
    """The one that was asked for. An open start is the first request; an open end the last, or now if none."""
    first, last = TotalsSource(selection).first_and_last() or (None, None)
    end = selection.until or last or int(Clock().now() * 1000)
    return selection.since or first or end, end


def _width(bucket: int | Literal["auto"] | None, span: int) -> int:
    if isinstance(bucket, int):
        if bucket < (least := max(SECOND, -(-span // MAX_BUCKETS))):
            raise HttpError(400, f"bucket {bucket} is too fine for this range: use {least} ms or more")
        return bucket
    least = span // _AUTO_BUCKETS if bucket == "auto" else max(MINUTE, span // _DEFAULT_BUCKETS)
    return next((width for width in _ROUND_WIDTHS if width >= least), least)
