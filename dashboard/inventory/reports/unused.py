"""What was carried and never called, grouped by what one action removes."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from dashboard.inventory.removals import RemovalAdvice, Target, removal, remove_as
from dashboard.inventory.survey import Key, Survey, UseTally, newest, weight
from dashboard.reports.totals import Report
from proxy.declarations import Kept, rules_for

_DAY_MS = 86_400_000


class Unused(Report):
    kind: Target
    name: str
    server: str
    remove_as: str
    """Its entry in toolfilter's `remove` list."""
    tools: int
    """How many declarations go with it."""
    tokens: int
    sessions: int
    days: int
    """From the first request that carried it to the last, rounded up."""
    unused_reads: int
    projected_usd: float | None
    """What carrying it cost in these requests, and so what removing it would have saved."""
    kept: Kept
    """Why the filter cannot remove any of it."""
    excluded: bool
    """It is on the filter's list already."""
    last_called_ts: int | None
    """A call outside the range or the filters."""
    removal: RemovalAdvice


def by_server(tallies: Iterable[UseTally]) -> dict[str, list[UseTally]]:
    servers = defaultdict(list)
    for tally in tallies:
        if tally.entry.server:
            servers[tally.entry.server].append(tally)
    return servers


def dollars(usd: float, tallies: Iterable[UseTally]) -> float | None:
    """Unknown if there were requests and none had a price."""
    loads = [tally.carried for tally in tallies if tally.carried.requests]
    return usd if not loads or any(load.priced_requests for load in loads) else None


def never_called(found: Survey, last_calls: Mapping[Key, int], listed: Collection[str]) -> list[Unused]:
    """Dearest first."""
    idle = {key: each for key, each in found.tallies.items() if each.entry.yours and each.sessions and not each.calls}
    servers = by_server(found.tallies.values())
    in_use = {server for server, tools in servers.items() if any(tool.calls for tool in tools)}
    groups: defaultdict[tuple[Target, str], dict[Key, UseTally]] = defaultdict(dict)
    for key, tally in idle.items():
        entry = tally.entry
        if entry.kind == "skill":
            groups["skill", entry.name][key] = tally
        else:
            groups[("mcp_tool", entry.name) if entry.server in in_use else ("mcp_server", entry.server)][key] = tally
    unused = [_group(kind, name, members, last_calls, listed) for (kind, name), members in groups.items()]
    ranked = sorted(unused, key=lambda each: (-(each.projected_usd or 0), -each.unused_reads, each.name))
    return [each for each in ranked if each.unused_reads]


def _group(
    kind: Target, name: str, members: dict[Key, UseTally], last_calls: Mapping[Key, int], listed: Collection[str]
) -> Unused:
    tallies = list(members.values())
    current = newest(tallies)
    entry = current[0].entry
    span = max(tally.carried.last_ts for tally in tallies) - min(tally.carried.first_ts for tally in tallies)
    return Unused(
        kind=kind,
        name=name,
        server=entry.server,
        remove_as=remove_as(kind, name),
        tools=len(current),
        tokens=weight(current),
        sessions=len(set[int]().union(*(tally.sessions for tally in tallies))),
        days=max(1, math.ceil(span / _DAY_MS)),
        unused_reads=sum(tally.unused_reads for tally in tallies),
        projected_usd=dollars(sum(tally.unused_usd for tally in tallies), tallies),
        kept=entry.kept if all(tally.entry.kept for tally in current) else "",
        excluded=any(rule in listed for rule in rules_for(remove_as(kind, name), entry.server)),
        last_called_ts=max((last_calls[key] for key in members if key in last_calls), default=None),
        removal=removal(current[0].agent, kind, name, entry.server),
    )
