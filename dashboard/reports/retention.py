"""How far back single requests go."""

from dashboard.filters import Selection
from dashboard.reports.totals import Report
from dashboard.totals.models import LIMITS, Removal
from dashboard.totals.reading import requests_since


class EarlyRemoval(Report):
    at: int
    limit: str
    """`size`, `quota` or `disk`."""
    reason: str


class Kept(Report):
    requests_since: int | None
    """Every request from this instant on is still stored. Null if the range has lost none."""
    early: EarlyRemoval | None
    """The last time that a limit removed requests before `--dashboard-retention` would have."""


def kept(selection: Selection) -> Kept:
    last = Removal.objects.filter(selection.of_tenant, early_at__gt=0).order_by("early_at").last()
    early = EarlyRemoval(at=last.early_at, limit=last.early_cause, reason=LIMITS[last.early_cause]) if last else None
    return Kept(requests_since=requests_since(selection), early=early)
