"""Totals by one property of the request."""

from django.db.models import Expression, F
from ninja.errors import HttpError

from dashboard.filters import Selection, of_served_request
from dashboard.reports.totals import Report, Totals, percent
from dashboard.totals.figures import TOTALS
from dashboard.totals.periods import COLUMNS
from dashboard.totals.reading import TotalsSource

_BREAKPOINTS = F("cache_bp_system") + F("cache_bp_tools") + F("cache_bp_messages") + F("cache_bp_blocks")
_GROUPINGS: dict[str, tuple[Expression | F, str]] = {
    "model": (F("model"), "the model that the agent asked for"),
    "provider": (F("provider"), "the provider's API"),
    "agent": (F("agent"), "the agent that sent the request"),
    "project": (F("project"), "the last name of the agent's working folder"),
    "preset": (F("preset"), "the preset in force"),
    "mode": (F("mode"), "whether requests were changed or only observed"),
    "reasoning_effort": (F("reasoning_effort"), "the reasoning effort that the agent asked for"),
    "thinking_mode": (F("thinking_mode"), "the thinking mode that the agent asked for"),
    "stop_reason": (F("stop_reason"), "why the model stopped"),
    "tool_choice": (F("tool_choice"), "whether the agent forced a tool call"),
    "cache_miss_reason": (F("cache_miss_reason"), "whether the cache was hit, and why not"),
    "cache_breakpoints": (_BREAKPOINTS, "how many cache marks the agent set"),
    "stream": (F("stream"), "whether the reply was streamed"),
}


class Group(Totals):
    key: str
    """Empty where the request did not say."""
    sessions: int = 0
    spent_pct: float | None = None
    """Its share of all groups' `spent_usd`."""


class Breakdown(Report):
    dim: str
    dimensions: list[str]
    description: str
    groups: list[Group]
    """Costliest first."""
    requests_since: int | None
    """Set if this needs single requests, and some from before this instant have been removed."""


def breakdown(selection: Selection, dim: str) -> Breakdown:
    if dim not in _GROUPINGS:
        raise HttpError(400, f"unknown dim {dim!r}; choose from {', '.join(_GROUPINGS)}")
    expression, meaning = _GROUPINGS[dim]
    source = TotalsSource(selection, by=dim)
    sessions = source.sessions_by(expression)
    grouping = expression if dim in COLUMNS else of_served_request(expression)
    groups = [
        Group(key=str(key).lower() if dim == "stream" else str(key), sessions=sessions.get(key, 0), **sums)
        for key, sums in source.by(TOTALS, grouping).items()
    ]
    groups.sort(key=lambda group: (-(group.spent_usd or 0.0), -group.requests, group.key))
    spent = sum(group.spent_usd or 0.0 for group in groups)
    for group in groups:
        group.spent_pct = percent(group.spent_usd, spent)
    description = f"Requests grouped by {meaning}. Spent is the provider's bill, with our pings and model calls."
    return Breakdown(
        dim=dim,
        dimensions=list(_GROUPINGS),
        description=description,
        groups=groups,
        requests_since=source.requests_since,
    )
