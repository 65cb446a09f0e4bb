"""The audit trail. It is also how other workers learn of a change."""

from django.db.models import Q, QuerySet

from proxy.errors import Refused
from tenants.models import AuditEntry, Tenant

changing, record = AuditEntry.objects.changing, AuditEntry.objects.record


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
