"""How large a session's context was at each step, and how large it would have been without us."""

from dashboard.filters import Selection
from dashboard.models import Request
from dashboard.reports.totals import Report

_MOST_STEPS = 600


class ContextStep(Report):
    ts: int
    tokens: int
    """The prompt, in the provider's tokens."""
    without_tokens: int
    """An estimate."""


class ContextSizes(Report):
    steps: list[ContextStep]
    """Of the main thread, oldest first. A long one is thinned out evenly."""
    compact_window: int | None
    """The last window that the agent was told to compact at."""


def context_sizes(selection: Selection, session: str) -> ContextSizes:
    rows = Request.objects.filter(selection.of_tenant, session_id=session).order_by("ts", "id")
    # A session id is unique only within a tenant. The usage of hidden rounds is summed, so it is no size.
    steps = rows.filter(
        tenant_id=rows.values_list("tenant_id", flat=True).first(), kind="request", thread="", status=200, expands=0
    ).values_list("ts", "fresh_input", "cache_read", "cache_write", "baseline_more_tokens", "compact_window")
    found = [(ts, sum(prompt), more or 0, window) for ts, *prompt, more, window in steps if sum(prompt)]
    shown = found[:: -(len(found) // _MOST_STEPS + 1)][::-1]
    return ContextSizes(
        steps=[ContextStep(ts=ts, tokens=tokens, without_tokens=tokens + more) for ts, tokens, more, _ in shown],
        compact_window=next((window for *_, window in reversed(found) if window), None),
    )
