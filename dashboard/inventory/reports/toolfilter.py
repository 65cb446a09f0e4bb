"""A tenant's filter: what is listed, what that saved, and what could be added."""

from collections import defaultdict
from typing import Literal

from django.db.models import Count, Sum

from dashboard.access import Viewer
from dashboard.filters import Selection
from dashboard.inventory.lists import Source, listed, may_edit, why_locked
from dashboard.inventory.removals import Target
from dashboard.inventory.reports.tools import InventoryCoverage, coverage
from dashboard.inventory.reports.unused import Unused, never_called
from dashboard.inventory.survey import Survey, UseTally, newest, survey
from dashboard.reports.matches import Matches
from dashboard.reports.totals import Report
from proxy.config import Config
from proxy.declarations import MCP_PREFIX, SKILL_PREFIX, Kept, rules_for, server_of

MIN_SESSIONS, MIN_DAYS = 5, 7


class Excluded(Report):
    kind: Target
    name: str
    server: str
    remove_as: str
    source: Source
    state: Literal["removed", "waiting", "kept", "no_match"]
    """`waiting`: for a new thread. `no_match`: no retained request declares anything of this name."""
    kept: Kept
    """Why some or all of it stays in."""
    tokens: int
    reads: int
    usd: float | None
    """What leaving it out has saved in the range."""


class Realized(Report):
    """Of requests that were really sent without something."""

    requests: int
    sessions: int
    reads: int
    usd: float | None
    priced: bool


class RemovalSuggestion(Unused):
    basis: str


class FilterReport(Report):
    enabled: bool
    reason: str
    """Why not."""
    editable: bool
    """This viewer may change this list."""
    locked: str
    """Who locked the list, if anyone did. Nothing is suggested then."""
    may_exclude_builtin: bool
    excluded: list[Excluded]
    realized: Realized
    suggestions: list[RemovalSuggestion]
    """From all that is retained, whatever the range and the filters."""
    min_sessions: int = MIN_SESSIONS
    min_days: int = MIN_DAYS
    withheld: int
    """Never called either, but seen in too few sessions or days to suggest."""
    coverage: InventoryCoverage


def named_by_rule(found: Survey) -> defaultdict[str, list[UseTally]]:
    """The declarations that each possible entry of the list names."""
    named = defaultdict(list)
    for tally in found.tallies.values():
        if (entry := tally.entry).kind != "skill_listing":
            for rule in rules_for(entry.name, entry.server, skill=entry.kind == "skill"):
                named[rule].append(tally)
    return named


def toolfilter(viewer: Viewer, selection: Selection) -> FilterReport:
    """A manager who looks at all accounts gets their own list."""
    tenant = selection.tenant or viewer.tenant
    config, retained = viewer.config(tenant), Selection(tenant=tenant)
    history = survey(Matches(retained))
    in_range = history if selection == retained else survey(Matches(selection))
    sources, locked = listed(viewer, tenant), why_locked(viewer, tenant)
    ever, now = named_by_rule(history), named_by_rule(in_range)
    idle = [each for each in never_called(history, {}, sources) if not (locked or each.kept or each.excluded)]
    proven = [each for each in idle if each.sessions >= MIN_SESSIONS and each.days >= MIN_DAYS]
    reason = _why_disabled(config)
    return FilterReport(
        enabled=not reason,
        reason=reason,
        editable=may_edit(viewer) and tenant == viewer.tenant and not locked,
        locked=locked,
        may_exclude_builtin=viewer.manager,
        excluded=[_excluded(rule, source, ever[rule], now[rule], in_range) for rule, source in sources.items()],
        realized=_realized(selection),
        suggestions=[
            RemovalSuggestion(**dict(each), basis=f"Never called in {each.sessions} sessions over {each.days} days.")
            for each in proven
        ],
        withheld=len(idle) - len(proven),
        coverage=coverage(selection, in_range),
    )


def _why_disabled(config: Config) -> str:
    if not config.steps:
        return "The preset off changes no request. Choose any other."
    return "The proxy is in observe mode, and changes no request." if config.mode == "observe" else ""


def _excluded(rule: str, source: Source, ever: list[UseTally], now: list[UseTally], in_range: Survey) -> Excluded:
    entries = [tally.entry for tally in newest(ever)]
    server = entries[0].server if entries else server_of(rule)
    if rule.startswith(SKILL_PREFIX):
        kind, name = "skill", rule.removeprefix(SKILL_PREFIX)
    elif server and rule == MCP_PREFIX + server:
        kind, name = "mcp_server", server
    else:
        kind, name = entries[0].kind if entries else "mcp_tool" if server else "tool", rule
    waiting = "waiting" if not all(entry.kept for entry in entries) else "kept" if entries else "no_match"
    reads = sum(tally.filtered_reads for tally in now)
    return Excluded(
        kind=kind,
        name=name,
        server=server,
        remove_as=rule,
        source=source,
        state="removed" if any(entry.filtered for entry in entries) else waiting,
        kept=next((entry.kept for entry in entries if entry.kept), ""),
        tokens=sum(entry.tokens for entry in entries),
        reads=reads,
        usd=sum(tally.filtered_usd for tally in now) if in_range.load.priced_requests or not reads else None,
    )


def _realized(selection: Selection) -> Realized:
    found = selection.traffic().filter(filtered_decl_tokens__gt=0)
    sums = found.aggregate(
        requests=Count("ts"),
        sessions=Count("session_key", distinct=True),
        reads=Sum("filtered_decl_tokens", default=0),
        usd=Sum("decl_filter_usd"),
        priced=Count("decl_filter_usd"),
    )
    return Realized(
        **sums | {"usd": sums["usd"] if sums["requests"] else 0.0, "priced": sums["priced"] == sums["requests"]}
    )
