"""Declarations that a user stopped carrying without the filter. Modelled: nothing says why one stopped appearing."""

from collections import defaultdict
from collections.abc import Iterator

from django.db.models import Count, Exists, OuterRef, QuerySet, Sum

from dashboard.inventory.models import Carried, Catalogue, Entry
from dashboard.inventory.survey import Key, key_of
from dashboard.reports.matches import Matches
from dashboard.reports.totals import Report


class SelfRemoved(Report):
    kind: str
    """`mcp_server` or `skill`."""
    name: str
    server: str
    agent: str
    project: str
    tokens: int
    last_ts: int
    """When it was last declared."""
    sessions: int
    """Later ones, of the same agent in the same project."""
    requests: int
    reads: int
    usd: float | None


def self_removed_usd(matches: Matches) -> float:
    """Nothing was dropped where there was only ever one catalogue, so those are not read."""
    alike = _toolboxes(matches).filter(**{name: OuterRef(name) for name in ("tenant_id", "agent", "project")})
    changed = _toolboxes(matches).filter(Exists(alike.exclude(id=OuterRef("id"))))
    return sum(each.usd or 0.0 for history in _histories(changed) for each in _dropped_in(history, matches))


def self_removed(matches: Matches) -> tuple[list[SelfRemoved], int]:
    """Also says how many declarations stopped being sent because of the filter, and so are not among them."""
    found, credited = list[SelfRemoved](), set[Key]()
    for history in _histories(_toolboxes(matches)):
        found += _dropped_in(history, matches)
        credited |= {key_of(entry) for entry in history[-1].read_entries() if entry.filtered}
    return sorted(found, key=lambda each: (-each.reads, each.name)), len(credited)


def _toolboxes(matches: Matches) -> QuerySet[Catalogue]:
    return Catalogue.objects.filter(matches.selection.of_tenant, part="toolbox", main_thread=True)


def _histories(toolboxes: QuerySet[Catalogue]) -> list[list[Catalogue]]:
    """Servers and skills are often set up for one project, and a sub-agent gets only some of them."""
    settings = defaultdict(list)
    for catalogue in toolboxes:
        settings[catalogue.tenant_id, catalogue.agent, catalogue.project].append(catalogue)
    return [sorted(history, key=lambda catalogue: catalogue.last_ts) for history in settings.values()]


def _dropped_in(history: list[Catalogue], matches: Matches) -> Iterator[SelfRemoved]:
    """A server counts once all of its tools are gone: which of them it offers is not the user's doing."""
    last_seen: dict[tuple[str, str], tuple[int, list[Entry]]] = {}
    for at, catalogue in enumerate(history):
        groups = defaultdict(list)
        for entry in catalogue.read_entries():
            if entry.yours:
                groups[("mcp_server", entry.server) if entry.server else ("skill", entry.name)].append(entry)
        last_seen |= {group: (at, entries) for group, entries in groups.items()}
    since: dict[tuple[str, int], dict[str, float]] = {}
    for (kind, name), (at, entries) in last_seen.items():
        last = history[at]
        # A listing that could not be read may well hold the skill still.
        later = [each.id for each in history[at + 1 :] if kind != "skill" or each.skills != "not_captured"]
        if later and (kind, at) not in since:
            since[kind, at] = _carried_since(last, later, matches)
        if later and (sums := since[kind, at])["requests"]:
            tokens = sum(entry.tokens for entry in entries)
            yield SelfRemoved(
                kind=kind,
                name=name,
                server=entries[0].server,
                agent=last.agent,
                project=last.project,
                tokens=tokens,
                last_ts=last.last_ts,
                sessions=int(sums["sessions"]),
                requests=int(sums["requests"]),
                reads=tokens * int(sums["requests"]),
                usd=None if sums["rate"] is None else tokens * sums["rate"],
            )


def _carried_since(last: Catalogue, later: list[int], matches: Matches) -> dict[str, float]:
    """Only other sessions count: one that had it may lose it by compacting."""
    had_it = Carried.objects.filter(toolbox=last).values("session_key")
    rows = Carried.objects.filter(matches.condition(), toolbox__in=later, ts__gt=last.last_ts)
    rows = rows.exclude(session_key__in=had_it)
    return rows.aggregate(requests=Count("ts"), sessions=Count("session_key", distinct=True), rate=Sum("rate"))
