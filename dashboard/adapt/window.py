"""The compaction window that suits an account's Claude Code threads."""

from statistics import fmean

from dashboard.models import Request
from dashboard.reports.totals import Report
from proxy.cachemodel.compaction import USUAL_WINDOW, best_window
from proxy.config import Config

_RECENT_REQUESTS, _RECENT_OPENINGS = 3000, 10
_USUAL_GROWTH, _FEWEST_STEPS = 1500, 100


class WindowChoice(Report):
    is_on: bool
    """The agent is to compact earlier, by the caller's preset or choice."""
    chosen: int | None
    """The window chosen on the page: 0 for off, and null to follow the preset."""
    tokens: int | None
    """For Claude Code. Null if its threads open so large that no window would pay."""
    last_told: int | None
    """The window that Claude Code's latest request named: 0 for none, and null if there is no recent request."""
    holdout: float
    """The share of new sessions that go untouched."""


def window_choice(
    tenant: str, config: Config, *, chosen: int | None = None, holdout: float = 0.0, project: str = ""
) -> WindowChoice:
    return WindowChoice(
        is_on=config.compacts_earlier if chosen is None else bool(chosen),
        chosen=chosen,
        tokens=chosen or _from_history(tenant, project),
        last_told=_last_told(tenant),
        holdout=holdout,
    )


def _last_told(tenant: str) -> int | None:
    newest = Request.objects.filter(tenant_id=tenant).order_by("-ts")[:_RECENT_REQUESTS]
    rows = newest.values_list("kind", "agent", "imported", "compact_window")
    return next((window or 0 for *source, window in rows if source == ["request", "claude-cli", False]), None)


def _from_history(tenant: str, project: str) -> int | None:
    newest = Request.objects.filter(tenant_id=tenant).order_by("-ts")[:_RECENT_REQUESTS]
    columns = ("kind", "agent", "thread", "status", "tools", "imported", "project", "messages", "cache_miss_reason")
    rows = [
        row
        for row in newest.values_list(*columns, "fresh_input", "cache_read", "cache_write", named=True)
        if (row.kind, row.agent, row.thread, row.status) == ("request", "claude-cli", "", 200)
        and (row.tools or row.imported)
    ]
    openings = [row for row in rows if row.messages <= 2]
    openings = ([row for row in openings if row.project == project] or openings)[:_RECENT_OPENINGS]
    if not openings:
        return USUAL_WINDOW
    # A window that is too small costs far more than one that is too large, so only one outlier is left out.
    sizes = sorted((row.fresh_input + row.cache_read + row.cache_write for row in openings), reverse=True)
    steps = [row.fresh_input + row.cache_write for row in rows if row.cache_miss_reason == "hit" and row.messages > 2]
    growth = fmean(steps) if len(steps) >= _FEWEST_STEPS else _USUAL_GROWTH
    return best_window(prefix=sizes[1 if len(sizes) > 3 else 0], growth=growth)
