"""Changes to strategies and overrides. Each is audited, which is also how every worker learns of it."""

from datetime import UTC, datetime, timedelta
from typing import Any

from django.shortcuts import get_object_or_404
from django.utils import timezone
from pydantic import Field

from dashboard.filters import MAX_TIME_MS, Selection
from proxy.errors import Refused
from tenants.models import Tenant
from tenants.services import accounts, audit
from tenants.services.fields import Input, Label, checked
from tenants.strategies.models import Campaign, SessionOverride, Strategy
from tenants.strategies.rules import MAX_IDLE_SECONDS, Pings, Rule, Tokens

_USUAL_OVERRIDE, _LONGEST_OVERRIDE = timedelta(hours=1), timedelta(hours=12)


def find(id: str) -> Strategy:
    return get_object_or_404(Strategy, pk=id, deleted=False)


def create(actor: Tenant, rule: Rule, campaign: Campaign | None = None) -> Strategy:
    with audit.changing():
        return _save(actor, Strategy(settings={}, campaign=campaign), rule)


def update(actor: Tenant, id: str, changes: dict[str, Any]) -> Strategy:
    with audit.changing():
        strategy = find(id)
        return _save(actor, strategy, checked(Rule, strategy.settings | changes))


def _save(actor: Tenant, strategy: Strategy, rule: Rule) -> Strategy:
    audit.require_manager(actor, "change a cache strategy")
    before, after = strategy.settings, rule.model_dump()
    added = set(rule.target.tenant_ids) - set(before["target"]["tenant_ids"] if before else ())
    if unknown := added - set(Tenant.objects.values_list("pk", flat=True)):
        raise Refused(400, "bad_input", f"target.tenant_ids: no account has the id {min(unknown)!r}")
    if after != before:
        strategy.settings, strategy.updated_at = after, timezone.now()
        strategy.stopped_at = None if rule.active else strategy.stopped_at or strategy.updated_at
        strategy.save()
        named = {"id": strategy.pk}
        audit.record(actor, None, "keepalive_strategy", named | before if before else "", named | after)
    return strategy


def delete(actor: Tenant, id: str) -> None:
    audit.require_manager(actor, "delete a cache strategy")
    with audit.changing():
        strategy = find(id)
        strategy.deleted, strategy.stopped_at = True, strategy.stopped_at or timezone.now()
        strategy.save()
        audit.record(actor, None, "keepalive_strategy", {"id": id} | strategy.settings)


class OverrideInput(Input):
    session: str = Field(pattern=r"^[A-Za-z0-9._:-]{1,128}$")
    tenant_id: Label = ""
    """Whose session it is. By default the manager's own."""
    idle_seconds: int = Field(280, ge=60, le=MAX_IDLE_SECONDS)
    max_pings: Pings = 2
    min_prefix_tokens: Tokens = 20_000
    until: int = Field(0, ge=0, lt=MAX_TIME_MS)
    """By default in an hour, and at most in twelve."""


def _whole_session_id(owner: Tenant, typed: str) -> str:
    """The pages shorten a UUID. An id that matches nothing is taken as it is: that session may be yet to start."""
    requests = Selection(tenant=owner.pk, values={"session": typed}).traffic()
    found = set(requests.order_by().values_list("session_id", flat=True).distinct())
    if not found or typed in found:
        return typed
    if len(found) > 1:
        raise Refused(409, "ambiguous_session", f"Several sessions start with {typed}. Give the whole id.")
    return found.pop()


def override(actor: Tenant, given: OverrideInput) -> SessionOverride:
    audit.require_manager(actor, "override a session's keep-alive")
    now = timezone.now()
    until = datetime.fromtimestamp(given.until // 1000, UTC) if given.until else now + _USUAL_OVERRIDE
    if not now < until <= now + _LONGEST_OVERRIDE:
        raise Refused(400, "bad_input", "until: give a time within the next 12 hours, in epoch milliseconds")
    with audit.changing():
        owner = accounts.find(given.tenant_id or actor.pk)
        if owner.keepalive_opt_out:
            raise Refused(409, "opted_out", "This account has opted out of keep-alive.")
        SessionOverride.objects.filter(until__lte=now).delete()
        schedule = given.model_dump(exclude={"session", "tenant_id", "until"})
        session = _whole_session_id(owner, given.session)
        row, _ = owner.session_overrides.update_or_create(session=session, defaults=schedule | {"until": until})
        audit.record(actor, owner, "keepalive_session", after={"session": row.session, **schedule, "until": str(until)})
    return row


def end_override(actor: Tenant, tenant: str, session: str) -> None:
    with audit.changing():
        row = get_object_or_404(SessionOverride, tenant=tenant, session=session)
        row.delete()
        audit.record(actor, row.tenant, "keepalive_session", before={"session": session})
