"""The values that each filter can take."""

from collections import defaultdict
from dataclasses import replace

from django.db.models import Count, F

from dashboard.access import Viewer
from dashboard.filters import DIMENSIONS, Accounts, Selection
from dashboard.reports.measures import Query
from dashboard.teams import FOR_EVER, teams_between
from dashboard.totals.reading import TotalsSource, requests_since

MAX_VALUES = 200
_FACETS = [each for each in DIMENSIONS.values() if each.facet and not isinstance(each, Accounts)]
_REQUESTS = Query({"requests": Count("*")})


def facets(selection: Selection, viewer: Viewer) -> dict[str, list[str]]:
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
                found[index].update(source.by(_REQUESTS, F(each.column)))
    return {"team": _teams(selection, viewer)} | {
        each.name: sorted({value for stored in found[index] for value in each.values_in(stored)})[:MAX_VALUES]
        for index, each in enumerate(_FACETS)
    }


def _teams(selection: Selection, viewer: Viewer) -> list[str]:
    """Those that the accounts with a match were in during the range."""
    if viewer.in_team_view:
        return [viewer.leads]
    of_account = defaultdict(list)
    for stay in viewer.stays():
        of_account[stay.tenant].append(stay)
    if not of_account:
        return []
    accounts = TotalsSource(replace(selection, team=None), by="tenant_id").by(_REQUESTS, F("tenant_id"))
    since, until = selection.since or 0, selection.until or FOR_EVER
    return sorted({team for each in accounts for team in teams_between(of_account[each], since, until)})
