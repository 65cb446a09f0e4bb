"""Teams, and who is in them.

An account counts for one team in each month in UTC: the one that it is in at the month's end. So a move takes the
month so far along, and leaves closed months as they were charged. Only an account's first team takes its past too,
and that choice can be put right until the month in which it was made is over.

The caller has checked that the actor may do these. No actor is the service itself.
"""

from datetime import UTC, datetime
from itertools import zip_longest

from django.utils import timezone

from dashboard.teams import FOR_EVER, NO_TEAM, Stay
from dashboard.totals.periods import Period
from proxy.errors import Refused
from tenants.models import AuditEntry, Membership, Team, Tenant
from tenants.services import audit
from tenants.services.fields import Input, Label, checked


class _Named(Input):
    team: Label


def _valid(name: str) -> str:
    name = " ".join(checked(_Named, {"team": name}).team.split())
    if name in ("", NO_TEAM):
        raise Refused(400, "bad_input", f"team: a name cannot be empty, or {NO_TEAM}")
    return name


def named(name: str) -> Team | None:
    # SQLite ignores the case of ASCII letters alone.
    return next((team for team in Team.objects.all() if team.name.casefold() == name.casefold()), None)


def create(actor: Tenant | None, name: str) -> Team:
    name = _valid(name)
    with audit.changing():
        if named(name):
            raise Refused(400, "bad_input", "team: another team has this name")
        audit.record(actor, None, "team", after=name)
        return Team.objects.create(name=name)


def get_or_create(actor: Tenant | None, name: str) -> Team:
    """Names that differ only in case or spacing are one team's."""
    with audit.changing():
        return named(_valid(name)) or create(actor, name)


def move(actor: Tenant | None, account: Tenant, team: Team | None) -> None:
    """Does nothing if the account is there already."""
    with audit.changing():
        account.refresh_from_db(fields=["team"])
        if account.team == team:
            return
        before, account.team = account.team_name, team
        account.save(update_fields=["team"])
        this_month = Period.MONTH.start(int(timezone.now().timestamp() * 1000))
        if _past_is_settled(account, this_month):
            account.memberships.update_or_create(since=this_month, defaults={"team_name": account.team_name})
        elif team:
            account.memberships.update_or_create(since=0, defaults={"team_name": team.name})
        else:
            account.memberships.all().delete()
        audit.record(actor, account, "team", before, account.team_name)


def _past_is_settled(account: Tenant, this_month: int) -> bool:
    """Whether a month has ended with the account in a team."""
    starts = list(account.memberships.values_list("since", flat=True))
    if starts != [0]:
        return bool(starts)
    # A first membership has no date of its own.
    moves = AuditEntry.objects.filter(target=account.pk, field="team")
    return not moves.filter(at__gte=datetime.fromtimestamp(this_month / 1000, UTC)).exists()


def rename(actor: Tenant | None, team: Team, name: str) -> None:
    """In every month's report."""
    name = _valid(name)
    with audit.changing():
        before = Team.objects.get(pk=team.pk).name
        if name == before:
            return
        if named(name) not in (None, team):
            raise Refused(400, "bad_input", "team: another team has this name")
        if Membership.objects.filter(team_name=name).exists():
            raise Refused(400, "bad_input", "team: past months are reported under this name, for a deleted team")
        team.name = name
        team.save()
        Membership.objects.filter(team_name=before).update(team_name=name)
        audit.record(actor, None, "team", before, name)


def delete(actor: Tenant | None, team: Team) -> None:
    """Its members are left in no team. Closed months keep its name."""
    with audit.changing():
        for member in team.members.all():
            move(actor, member, None)
        audit.record(actor, None, "team", before=team.name)
        team.delete()


def stays() -> list[Stay]:
    rows = list(Membership.objects.order_by("tenant", "since").values_list("tenant", "team_name", "since"))
    return [
        Stay(tenant, team, since, following[2] if following and following[0] == tenant else FOR_EVER)
        for (tenant, team, since), following in zip_longest(rows, rows[1:])
        if team
    ]
