"""Which rows are a team's. No row names a team: it is found from the row's account and time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Q

NO_TEAM = "(none)"
"""What the filter calls all that counts for no team."""
FOR_EVER = 2**62


class Stay(NamedTuple):
    """An account's time in a team. It is whole months in UTC, so no stored total lies partly inside it."""

    tenant: str
    team: str
    since: int
    until: int


@dataclass(frozen=True)
class TeamRows:
    name: str
    stays: tuple[Stay, ...]
    """The team's. For `NO_TEAM`, those of every team."""

    @classmethod
    def named(cls, name: str, stays: Sequence[Stay]) -> "TeamRows":
        """Case is ignored, as when a team is set, unless a deleted team and a new one differ in nothing else."""
        known = {stay.team for stay in stays}
        if name not in (NO_TEAM, *known):
            name = min((each for each in known if each.casefold() == name.casefold()), default=name)
        return cls(name, tuple(stay for stay in stays if name in (stay.team, NO_TEAM)))

    def accounts(self) -> Q:
        """For a table with a `tenant_id` and no time: those that may have rows."""
        return Q() if self.name == NO_TEAM else Q(tenant_id__in={stay.tenant for stay in self.stays})

    def rows(self, time: str = "ts") -> Q:
        """For a table with a `tenant_id`, and a time in this column."""
        accounts = defaultdict(list)
        for stay in self.stays:
            accounts[stay.since, stay.until].append(stay.tenant)
        found = Q(tenant_id__in=[])
        for (since, until), tenants in accounts.items():
            found |= Q((f"{time}__gte", since), (f"{time}__lt", until), tenant_id__in=tenants)
        return ~found if self.name == NO_TEAM else found


def teams_between(stays: Sequence[Stay], since: int, until: int) -> Iterator[str]:
    """The teams that one account, whose stays these are, counted for. `NO_TEAM` stands for a time in none."""
    within = [stay for stay in stays if stay.since < until and since < stay.until]
    yield from (stay.team for stay in within)
    if sum(min(stay.until, until) - max(stay.since, since) for stay in within) < until - since:
        yield NO_TEAM
