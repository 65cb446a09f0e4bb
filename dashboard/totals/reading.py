"""Answers a query from the totals where they can, and otherwise from the requests that are still stored."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any

from django.apps import apps
from django.db.models import Count, Exists, Expression, F, Max, Min, OuterRef, Q, QuerySet, Sum

from dashboard.filters import DIMENSIONS, Dimension, Selection
from dashboard.models import Request
from dashboard.reports.measures import Query, Sums, measure, measure_by
from dashboard.totals.counts import Counts, add_numbers, count_requests
from dashboard.totals.models import Removal, SessionDay, Total
from dashboard.totals.periods import DAY_MS, Period, cover, level_for

_FOR_EVER = 250_000_000_000_000 // DAY_MS * DAY_MS
_SESSIONS = {"sessions": Count("session_key", distinct=True)}


def requests_since(selection: Selection) -> int | None:
    """From when every single request is still stored. None if the range has lost none."""
    since: int | None = Removal.objects.filter(selection.of_tenant).aggregate(since=Max("before"))["since"]
    return since if since is not None and since > (selection.since or 0) else None


class TotalsSource:
    """What a report on this selection reads, if it groups by `by`, a column of a request.

    The totals answer for whole quarters of an hour, and single requests for the minutes at each end. Where those have
    been removed, that end takes in its whole quarter. `longest` is the longest period that lies within one group.
    """

    def __init__(self, selection: Selection, by: str | None = None, *, longest: Period | None = Period.MONTH) -> None:
        self._selection, self._longest = selection, longest or Period.QUARTER
        dimensions = {DIMENSIONS[name]: value for name, value in selection.values.items()}
        self._names = {each.column: value for each, value in dimensions.items()}
        if selection.tenant is not None:
            self._names["tenant_id"] = selection.tenant
        exact = not selection.condition and all(type(each) is Dimension for each in dimensions)
        needed = [*self._names, *filter(None, [by, "tenant_id" if selection.team else None])]
        self._level = level_for(needed) if exact and longest is not None else None
        self.is_kept = self._level is not None
        """Whether the totals answer."""
        stored_since = requests_since(selection)
        self.requests_since = None if self.is_kept else stored_since
        """From when the answer is complete, if not for the whole range."""

        since, until = min(selection.since or 0, _FOR_EVER), min(selection.until or _FOR_EVER, _FOR_EVER)
        if stored_since is not None and since < until:
            since = Period.QUARTER.start(since)
            if Period.QUARTER.start(until) < stored_since:
                until = Period.QUARTER.next_start(until)
        self._since, self._until = since, until

    def total(self, query: Query) -> Sums:
        """`query` is part of `KEPT`."""
        if not self.is_kept:
            return query.total(self._selection)
        found = measure(self._totals(), _summed(query))
        for end in self._ends():
            add_numbers(found, query.total(end))
        return found

    def by(self, query: Query, key: Expression | F) -> dict[Any, Sums]:
        """The key is made of the column `by`, or of `ts`, which in a total is the start of its period."""
        if not self.is_kept:
            return query.by(self._selection, key)
        found = defaultdict(dict, measure_by(self._totals(), key, _summed(query)))
        for end in self._ends():
            for group, sums in query.by(end, key).items():
                add_numbers(found[group], sums)
        return dict(found)

    def by_columns(self, query: Query, *columns: str) -> dict[tuple[str, ...], Sums]:
        """Only if `is_kept`, and for a range of whole quarters of an hour."""
        aliased = {f"m_{name}": aggregate for name, aggregate in _summed(query).items()}
        found = {}
        for row in self._totals().values_list(*columns).annotate(**aliased).order_by():
            sums = zip(query.names, row[len(columns) :], strict=True)
            found[row[: len(columns)]] = {name: value for name, value in sums if value is not None}
        return found

    def counts(self) -> Counts:
        """Only if `is_kept`."""
        found = Counts()
        for packed in self._totals().values_list("counts", flat=True):
            found.add_packed(packed)
        for end in self._ends():
            count_requests(apps, dict.fromkeys(end.rows().values_list("id", flat=True), found))
        return found

    def sessions(self) -> int:
        return int(measure(self._sessions(), _SESSIONS)["sessions"])

    def sessions_by(self, key: Expression | F) -> dict[Any, int]:
        groups = self._sessions().values_list(key).annotate(**_SESSIONS).order_by()
        return dict(groups)

    def first_and_last(self) -> tuple[int, int] | None:
        """The times of the oldest and the newest request."""
        stored = self._selection.traffic()
        if not self.is_kept:
            times = list(stored.aggregate(Min("ts"), Max("ts")).values())
        else:
            times = list(self._sessions().aggregate(Min("first_ts"), Max("last_ts")).values())
            # A session that crosses an end of the range does not say when its first request inside it was.
            if times[0] is not None and times[0] < self._since:
                times[0] = stored.order_by("ts").values_list("ts", flat=True).first()
                if times[0] is None or requests_since(self._selection):
                    times[0] = self._since
            if times[1] is not None and times[1] >= self._until:
                times[1] = stored.order_by("ts").values_list("ts", flat=True).last() or self._until - 1
        return None if times[0] is None else (times[0], times[1])

    def _totals(self) -> QuerySet[Total]:
        runs = cover(Period.QUARTER.next_start(self._since), Period.QUARTER.start(self._until), self._longest)
        # Each alternative is whole, so that each can use an index.
        whose = Q(self._selection.of_team(), level=self._level, **self._names)
        within = [whose & Q(period=period, ts__gte=start, ts__lt=end) for period, start, end in runs]
        return Total.objects.filter(reduce(or_, within)) if within else Total.objects.none()

    def _ends(self) -> Iterator[Selection]:
        first, last = Period.QUARTER.next_start(self._since), Period.QUARTER.start(self._until)
        ends = [(self._since, first), (last, self._until)] if first <= last else [(self._since, self._until)]
        return (replace(self._selection, since=since, until=until) for since, until in ends if since < until)

    def _sessions(self) -> QuerySet[Any]:
        if not self.is_kept:
            return self._selection.traffic().exclude(session_id="")
        days = SessionDay.objects.filter(**self._names, last_ts__gte=self._since, first_ts__lt=self._until)
        days = days.filter(self._selection.of_team("last_ts"))
        if self._until - self._since >= DAY_MS or requests_since(self._selection):
            return days
        # A short range may fall into a session's pause.
        inside = Request.objects.filter(self._selection.in_window, session_key=OuterRef("session_key"), kind="request")
        return days.filter(Exists(inside.filter(**{name: OuterRef(name) for name in ("model", "agent", "project")})))


def _summed(query: Query) -> dict[str, Sum]:
    return {name: Sum(name) for name in query.names}
