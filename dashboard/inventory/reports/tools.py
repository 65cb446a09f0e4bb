"""Declared against used."""

from collections.abc import Sequence

from django.db.models import Count

from dashboard.access import Viewer
from dashboard.filters import Selection
from dashboard.inventory.lists import listed
from dashboard.inventory.removals import RemovalAdvice, removal
from dashboard.inventory.reports.self_removed import SelfRemoved, self_removed
from dashboard.inventory.reports.unused import Unused, by_server, dollars, never_called
from dashboard.inventory.reports.uses import last_used
from dashboard.inventory.survey import SKILL_LISTING, Key, Survey, UseTally, key_of, keys_used_by, survey, weight
from dashboard.reports.matches import Matches
from dashboard.reports.totals import Report, percent
from proxy.declarations import Kept, Kind, SkillsState


class InventoryCoverage(Report):
    sessions: int
    captured: int
    not_captured: int
    """Sessions that were imported, failed, or declared nothing."""
    requests: int
    """Those whose declarations were captured."""


class DeclaredTotals(Report):
    """Tokens are those of one request, averaged over the captured sessions."""

    declared_tokens: int
    used_tokens: int
    unused_tokens: int
    """Not called in the session that carried them."""
    unused_pct: float | None
    unused_reads: int
    """Unused tokens, times the requests that carried them."""
    unused_usd: float | None
    """Projected: no part of any saving."""
    priced: bool
    """Every request had a price."""


class DeclaredTool(Report):
    kind: Kind
    name: str
    server: str
    remove_as: str
    tokens: int
    sessions_declared: int
    sessions_used: int
    calls: int
    unused_reads: int
    unused_usd: float | None
    priced: bool
    builtin: bool
    share_pct: float | None
    """Of all declared tokens that were sent."""
    deferred: bool
    kept: Kept
    """Why the filter would leave it in."""
    filtered: bool
    """Left out of the newest request that declared it."""
    removal: RemovalAdvice


class McpServer(Report):
    server: str
    tools: int
    tools_used: int
    tokens: int
    calls: int
    unused_usd: float | None


class Skills(Report):
    """The counts are null, not zero, where no listing could be read."""

    state: SkillsState
    sessions_not_captured: int
    listing_tokens: int | None
    """All the skills, and the text around them."""
    declared: int | None
    invoked: int | None
    skills: list[DeclaredTool]


class ToolsReport(Report):
    coverage: InventoryCoverage
    totals: DeclaredTotals
    """Of the user's MCP tools and skills."""
    builtin: DeclaredTotals
    """Of the agent's own tools."""
    unused: list[Unused]
    tools: list[DeclaredTool]
    servers: list[McpServer]
    skills: Skills
    self_removed: list[SelfRemoved]
    self_removed_excluded: int
    """Declarations that are left out of `self_removed` because the filter is credited for them."""


def tools(viewer: Viewer, selection: Selection) -> ToolsReport:
    matches = Matches(selection)
    found = survey(matches)
    tallies = sorted(found.tallies.values(), key=lambda tally: (-tally.unused_reads, tally.entry.name))
    reads = sum(tally.reads for tally in tallies)
    rows = [_declared(tally, reads) for tally in tallies]
    removed, credited = self_removed(matches)
    return ToolsReport(
        coverage=coverage(selection, found),
        totals=_totals([tally for tally in tallies if tally.entry.yours], found),
        builtin=_totals([tally for tally in tallies if tally.entry.kind in ("tool", "server_tool")], found),
        unused=never_called(found, last_calls(selection), listed(viewer, selection.tenant or viewer.tenant)),
        tools=rows,
        servers=[_server(name, members) for name, members in by_server(tallies).items()],
        skills=_skills([row for row in rows if row.kind == "skill"], found),
        self_removed=removed,
        self_removed_excluded=credited,
    )


def last_calls(selection: Selection) -> dict[Key, int]:
    oldest_first = reversed(last_used(selection).tools)
    return {key: use.last_ts for use in oldest_first for key in keys_used_by(use.name, use.skill)}


def coverage(selection: Selection, found: Survey) -> InventoryCoverage:
    sessions = selection.traffic().aggregate(n=Count("session_key", distinct=True))["n"]
    return InventoryCoverage(
        sessions=sessions, captured=found.sessions, not_captured=sessions - found.sessions, requests=found.load.requests
    )


def _totals(tallies: Sequence[UseTally], found: Survey) -> DeclaredTotals:
    declared = sum(sum(tally.sessions.values()) for tally in tallies)
    used = sum(tally.sessions[session] for tally in tallies for session in tally.used_in)
    declared_mean, used_mean = (round(tokens / max(1, found.sessions)) for tokens in (declared, used))
    return DeclaredTotals(
        declared_tokens=declared_mean,
        used_tokens=used_mean,
        unused_tokens=declared_mean - used_mean,
        unused_pct=percent(declared - used, declared),
        unused_reads=sum(tally.unused_reads for tally in tallies),
        unused_usd=dollars(sum(tally.unused_usd for tally in tallies), tallies),
        priced=found.load.priced_requests == found.load.requests,
    )


def _declared(tally: UseTally, all_reads: int) -> DeclaredTool:
    entry = tally.entry
    return DeclaredTool(
        kind=entry.kind,
        name=entry.name,
        server=entry.server,
        remove_as="" if entry.kind == "skill_listing" else key_of(entry),
        tokens=entry.tokens,
        sessions_declared=len(tally.sessions),
        sessions_used=len(tally.used_in),
        calls=tally.calls,
        unused_reads=tally.unused_reads,
        unused_usd=dollars(tally.unused_usd, [tally]),
        priced=tally.carried.priced_requests == tally.carried.requests,
        builtin=not entry.yours,
        share_pct=percent(tally.reads, all_reads),
        deferred=entry.kept == "deferred",
        kept=entry.kept,
        filtered=entry.filtered,
        removal=removal(tally.agent, entry.kind, entry.name, entry.server),
    )


def _server(name: str, members: list[UseTally]) -> McpServer:
    return McpServer(
        server=name,
        tools=len(members),
        tools_used=sum(bool(tally.calls) for tally in members),
        tokens=weight(members),
        calls=sum(tally.calls for tally in members),
        unused_usd=dollars(sum(tally.unused_usd for tally in members), members),
    )


def _skills(rows: list[DeclaredTool], found: Survey) -> Skills:
    unread = found.skills["not_captured"]
    state: SkillsState = "captured" if rows else "not_captured" if unread or not found.sessions else "none"
    around = listing.entry.tokens if (listing := found.tallies.get(SKILL_LISTING)) else 0
    known = state != "not_captured"
    return Skills(
        state=state,
        sessions_not_captured=unread,
        listing_tokens=around + sum(row.tokens for row in rows) if known else None,
        declared=len(rows) if known else None,
        invoked=sum(bool(row.calls) for row in rows) if known else None,
        skills=rows,
    )
