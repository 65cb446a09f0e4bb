"""The audit trail. It is also how other workers learn of a change."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models import Q, QuerySet

from proxy.errors import Refused
from tenants.models import AuditEntry, Service, Tenant
from tenants.signals import audited


@contextmanager
def changing() -> Iterator[Service]:
    """One change at a time, across workers: rules about several accounts hold, and entries commit in order of id."""
    with transaction.atomic():
        service, _ = Service.objects.select_for_update().get_or_create(pk=1)
        yield service
        transaction.on_commit(lambda: audited.send_robust(AuditEntry))


def record(actor: Tenant | None, target: Tenant | None, field: str, before: object = "", after: object = "") -> None:
    """Call it within `changing`. No actor is the server's shell, and no target the whole service."""
    AuditEntry.objects.create(
        actor=actor.pk if actor else "",
        actor_email=actor.email if actor else "",
        target=target.pk if target else "",
        target_email=target.email if target else "",
        field=field,
        before=before if isinstance(before, str) else json.dumps(before),
        after=after if isinstance(after, str) else json.dumps(after),
    )


def concerning(tenant: Tenant) -> QuerySet[AuditEntry]:
    return AuditEntry.objects.filter(Q(target=tenant.pk) | Q(actor=tenant.pk))


def require_manager(actor: Tenant, what: str) -> None:
    if not actor.is_manager:
        raise Refused(403, "forbidden", f"Only a manager may {what}.")


def record_tool_filter(tenant: str, remove_as: str, excluded: bool, **_: object) -> None:
    """Receives the tool filter's signal. Each account edits only its own list."""
    with changing():
        owner = Tenant.objects.get(pk=tenant)
        record(owner, owner, "excluded_tool", *(("", remove_as) if excluded else (remove_as, "")))
