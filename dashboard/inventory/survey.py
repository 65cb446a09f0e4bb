"""Adds up, for each declaration, the requests that carried it and the sessions that called it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from django.db.models import Count, Max, Min, Q, Sum

from dashboard.inventory.models import Carried, Catalogue, Entry, ToolUse
from dashboard.reports.matches import Matches
from proxy.declarations import SKILL_PREFIX

Key = str
"""A tool's name, or `skill__<name>`: what the filter's list calls it."""
SKILL_LISTING: Key = SKILL_PREFIX


def key_of(entry: Entry) -> Key:
    return {"skill": SKILL_PREFIX + entry.name, "skill_listing": SKILL_LISTING}.get(entry.kind, entry.name)


def keys_used_by(tool: str, skill: str) -> set[Key]:
    """Codex declares a whole namespace by one line, and a call of any of its tools uses that."""
    keys = {tool, tool.rpartition("__")[0]}
    return keys | {SKILL_PREFIX + skill, SKILL_LISTING} if skill else keys


@dataclass
class Load:
    """Some requests that carried the same catalogue."""

    requests: int = 0
    priced_requests: int = 0
    rate: float = 0.0
    """Summed: what one token cost in all of them."""
    first_ts: int = 2**62
    last_ts: int = 0

    def add(self, other: "Load") -> None:
        self.requests += other.requests
        self.priced_requests += other.priced_requests
        self.rate += other.rate
        self.first_ts, self.last_ts = min(self.first_ts, other.first_ts), max(self.last_ts, other.last_ts)


@dataclass
class UseTally:
    entry: Entry
    """As it was last declared."""
    agent: str
    last_ts: int = 0
    sessions: dict[int, int] = field(default_factory=dict)
    """Those that sent it to the provider, and what it weighed in each."""
    used_in: set[int] = field(default_factory=set)
    calls: int = 0
    carried: Load = field(default_factory=Load)
    reads: int = 0
    usd: float = 0.0
    unused_reads: int = 0
    unused_usd: float = 0.0
    filtered_reads: int = 0
    filtered_usd: float = 0.0


class Survey(NamedTuple):
    tallies: dict[Key, UseTally]
    sessions: int
    """Those whose declarations were captured."""
    load: Load
    skills: Counter[str]
    """Sessions, by the state of their skill listing."""


def newest(tallies: Sequence[UseTally]) -> list[UseTally]:
    """Those that were declared together last. A server's tools change, and agents name them differently."""
    last_ts = max((tally.last_ts for tally in tallies), default=0)
    return [tally for tally in tallies if tally.last_ts == last_ts]


def weight(tallies: Sequence[UseTally]) -> int:
    return sum(tally.entry.tokens for tally in newest(tallies))


def survey(matches: Matches) -> Survey:
    """The work grows with the distinct catalogues and the calls, hardly with the sessions."""
    loads = _loads(matches)
    calls, callers = _calls(matches)
    tallies: dict[Key, UseTally] = {}
    everything, states = Load(), defaultdict[str, set[int]](set)
    for catalogue in _catalogues(loads):
        by_session, whole = loads[catalogue.id], Load()
        for load in by_session.values():
            whole.add(load)
        everything.add(whole)
        states[catalogue.skills].update(by_session)
        for entry in catalogue.read_entries():
            tally = tallies.setdefault(key := key_of(entry), UseTally(entry, catalogue.agent, calls=calls[key]))
            tally.entry, tally.agent, tally.last_ts = entry, catalogue.agent, catalogue.last_ts
            if entry.filtered:
                tally.filtered_reads += entry.tokens * whole.requests
                tally.filtered_usd += entry.tokens * whole.rate
                continue
            used = [by_session[session] for session in by_session.keys() & callers[key]]
            tally.sessions.update(dict.fromkeys(by_session, entry.tokens))
            tally.carried.add(whole)
            tally.reads += entry.tokens * whole.requests
            tally.usd += entry.tokens * whole.rate
            if len(used) < len(by_session):
                tally.unused_reads += entry.tokens * (whole.requests - sum(load.requests for load in used))
                tally.unused_usd += entry.tokens * (whole.rate - sum(load.rate for load in used))
    for key, tally in tallies.items():
        tally.used_in = tally.sessions.keys() & callers[key]
    skills = Counter(captured=len(states["captured"]), not_captured=len(states["not_captured"] - states["captured"]))
    return Survey(tallies, len(set[int]().union(*states.values())), everything, skills)


def _loads(matches: Matches) -> dict[int, dict[int, Load]]:
    """By catalogue, then by session."""
    rows = Carried.objects.filter(matches.condition())
    if not matches.are_few:
        rows = rows.filter(toolbox__in=Catalogue.objects.filter(matches.selection.of_tenant, part="toolbox"))
    measures = Count("*"), Count("rate"), Sum("rate", default=0.0), Min("ts"), Max("ts")
    groups = rows.values_list("toolbox", "session_key").annotate(**{f"m{n}": each for n, each in enumerate(measures)})
    loads: defaultdict[int, dict[int, Load]] = defaultdict(dict)
    for catalogue, session, *sums in groups:
        loads[catalogue][session] = Load(*sums)
    return loads


def _calls(matches: Matches) -> tuple[Counter[Key], defaultdict[Key, set[int]]]:
    """How often each was called, and by which sessions."""
    uses = ToolUse.objects.filter(matches.condition(), Q() if matches.are_few else matches.selection.of_tenant)
    groups = uses.values_list("tenant_id", "name", "skill", "session_key").annotate(Sum("calls"))
    calls, callers = Counter[Key](), defaultdict[Key, set[int]](set)
    for (tool, skill), by_session in groupby(groups, itemgetter(1, 2)):
        *_, sessions, counts = zip(*by_session, strict=True)
        for key in keys_used_by(tool, skill):
            calls[key] += sum(counts)
            callers[key].update(sessions)
    return calls, callers


def _catalogues(ids: Iterable[int]) -> Iterator[Catalogue]:
    """Oldest first."""
    yield from sorted(Catalogue.objects.in_bulk(list(ids)).values(), key=lambda catalogue: catalogue.last_ts)
