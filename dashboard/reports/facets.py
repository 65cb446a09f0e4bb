"""The values that each filter can take."""

from django.db.models import Count, F

from dashboard.filters import DIMENSIONS, Selection
from dashboard.reports.measures import Query
from dashboard.totals.reading import TotalsSource, requests_since

MAX_VALUES = 200
_FACETS = [dimension for dimension in DIMENSIONS.values() if dimension.facet]


def facets(selection: Selection) -> dict[str, list[str]]:
    """Each list obeys every filter but its own. One pass finds the combinations that occur; the rest is done here."""
    columns = [dimension.column for dimension in _FACETS]
    combinations = selection.without(*(each.name for each in _FACETS)).traffic().values_list(*columns).distinct()
    chosen = [(index, each) for index, each in enumerate(_FACETS) if each.name in selection.values]
    found: list[set[str]] = [set() for _ in _FACETS]
    for stored in combinations:
        unmet = [index for index, each in chosen if selection.values[each.name] not in each.values_in(stored[index])]
        if len(unmet) <= 1:
            for index in unmet or range(len(_FACETS)):
                found[index].add(stored[index])
    if requests_since(selection):
        # The totals still hold the names whose requests are gone.
        for index, each in enumerate(_FACETS):
            if (source := TotalsSource(selection.without(each.name), by=each.column)).is_kept:
                found[index].update(source.by(Query({"requests": Count("*")}), F(each.column)))
    return {
        each.name: sorted({value for stored in found[index] for value in each.values_in(stored)})[:MAX_VALUES]
        for index, each in enumerate(_FACETS)
    }
