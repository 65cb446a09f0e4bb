"""The role and the team that a person's groups give."""

import logging

from django.conf import settings

from proxy.errors import Refused
from tenants.models import Role, Tenant
from tenants.services import accounts, audit, teams, tokens

log = logging.getLogger(__name__)


def follow(account: Tenant, groups: frozenset[str] | None) -> None:
    """Call it within `audit.changing`."""
    options = settings.SIGN_ON
    if not options.uses_groups:
        return
    is_last_manager = account.is_manager and not accounts.has_another_manager(account)
    role = _role(account.role, groups or frozenset())
    if groups is None:
        log.warning("The provider sent no %r claim for account %s", options.oidc_groups_claim, account.pk)
        # A fault in the set-up looks just like leaving one's last group. So the role is neither lost nor believed.
        if role != account.role and not is_last_manager:
            raise Refused(
                403,
                "forbidden",
                f"No groups came from {options.oidc_name}, so your role of {account.get_role_display().lower()} "
                "cannot be confirmed. Ask a manager to check your groups, or to make you a user.",
            )
        return
    if role != account.role and is_last_manager:
        log.warning("Account %s is in no group of managers, and stays one because it is the last", account.pk)
    elif role != account.role:
        audit.record(None, account, "role", account.role, role)
        account.role = role
        account.save(update_fields=["role"])
        tokens.revoke_scripts(None, account)
    if options.oidc_team_groups:
        _join(account, _team_name(groups))


def _role(current: str, groups: frozenset[str]) -> str:
    """A role for which no groups are named is still given by hand."""
    options = settings.SIGN_ON
    for role, its_groups in ((Role.MANAGER, options.oidc_manager_groups), (Role.LEAD, options.oidc_lead_groups)):
        if groups.intersection(its_groups) if its_groups else current == role:
            return role
    return Role.USER


def _team_name(groups: frozenset[str]) -> str:
    options = settings.SIGN_ON
    # Else `team-*` would put all of `team-leads` in one team, where each reads the others' figures.
    for_patterns = groups.difference(options.oidc_manager_groups, options.oidc_lead_groups)
    for rule in options.oidc_team_groups:
        group, _, team = (part.strip() for part in rule.partition("="))
        if rule.endswith("*"):
            if names := [each.removeprefix(rule[:-1]) for each in for_patterns if each.startswith(rule[:-1])]:
                return min(names)
        elif group in groups:
            return team or group
    return ""


def _join(account: Tenant, name: str) -> None:
    try:
        team = teams.get_or_create(None, name) if name else None
    except Refused as refusal:
        log.warning("The group %r cannot be a team: %s", name, refusal)
        team = None
    teams.move(None, account, team)
