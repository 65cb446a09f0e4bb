"""Removing an account's data, or the account."""

from collections import Counter
from contextlib import suppress

from django.apps import apps
from django.conf import settings
from django.db import IntegrityError, models

from dashboard.archive import ArchiveUnreachable
from dashboard.capture.recorder import recorder
from dashboard.coldstore.store import ColdStore
from dashboard.locks import housekeeping_turn
from dashboard.totals.models import Total
from dashboard.totals.writing import remove_account
from proxy.errors import Refused
from tenants.models import MonthlySpend, Tenant
from tenants.services import accounts, audit

_BATCH = 500
_FLUSH_S, _TURN_S = 5, 30
_ALWAYS_COUNTED = ("requests", "components", "content", "archives", "objects", "spend_rows")
_COUNTED_AS = {
    "dashboard.Request": "requests",
    "dashboard.RequestComponent": "components",
    "dashboard.RequestContent": "content",
    "proxy.SealedRecord": "ledger_records",
    "tenants.MonthlySpend": "spend_rows",
}
PURGED = {
    "Its requests and their recorded text": ("dashboard.models",),
    "Its figures in every monthly report and budget, closed months too. To keep them, disable the account instead": (
        "dashboard.totals",
        "tenants.models.MonthlySpend",
    ),
    "Its sessions in cold storage": ("dashboard.coldstore",),
    "Its inventory of tools and skills, and its list of those left out": (
        "dashboard.inventory",
        "dashboard.toolfilter",
    ),
    "The edits and cut text of its conversations, so one under way pays for a cache rewrite": ("proxy.models",),
    "Its feedback": ("tenants.models.Feedback",),
    "Its predictions in strategy campaigns": ("tenants.strategies.models.Cell",),
}
"""What every warning lists, and the tables that each line speaks for."""
DELETED = "The account itself, with its settings, tokens, bound keys, sign-ins and session overrides"


def tenant_columns() -> dict[type[models.Model], str]:
    """Every table, in any database, that holds tenants' data, in an order in which they can be emptied."""
    found = {
        model: field.name
        for model in apps.get_models()
        for field in model._meta.concrete_fields
        if field.name in ("tenant", "tenant_id") and not field.is_relation and not model._meta.proxy
    }
    return dict(sorted(found.items(), key=lambda item: _is_pointed_at(item[0])))


def _is_pointed_at(model: type[models.Model]) -> bool:
    """By rows that do not go with it, and so must go first."""
    return any(relation.on_delete is not models.CASCADE for relation in model._meta.related_objects)


def sweep(tenant_id: str) -> Counter[str]:
    """In small batches, so that the ledger's and the recorder's writes get their turn."""
    removed: Counter[str] = Counter()
    for model, column in tenant_columns().items():
        if model is Total:
            continue
        rows = model._base_manager.filter(**{column: tenant_id})
        # A row that is still pointed at belongs to traffic that came after the purge.
        with suppress(IntegrityError):
            while batch := list(rows.values_list("pk", flat=True)[:_BATCH]):
                for label, count in rows.filter(pk__in=batch).only("pk").delete()[1].items():
                    removed[_COUNTED_AS.get(label, "other_rows")] += count
    if settings.DASHBOARD.dashboard:
        removed["other_rows"] += remove_account(tenant_id)
        # A batch that was written meanwhile has copied the totals again.
        MonthlySpend.objects.filter(tenant_id=tenant_id).delete()
    return removed


def require_confirmation(target: Tenant, confirm: str) -> None:
    if confirm.strip().lower() not in (target.email, target.pk):
        raise Refused(400, "bad_input", "To confirm, give the account's email address or its id.")


def _remove_cold_objects(tenant_id: str) -> Counter[str]:
    try:
        return ColdStore().purge(tenant_id)
    except ArchiveUnreachable as error:
        raise Refused(
            502, "archive_unreachable", f"{error} No local row was removed; the purge can be repeated."
        ) from None


def _remove_waiting(tenant_id: str) -> None:
    """Requests that are not yet in the database would come back after the purge."""
    try:
        recorder().forget(tenant_id)
    except OSError as error:
        message = f"The requests in unwritten/ cannot be removed: {error.strerror}. The purge can be repeated."
        raise Refused(503, "busy", message, retry_after=30) from None
    recorder().flush(_FLUSH_S)


def purge(actor: Tenant, target: Tenant) -> dict[str, int]:
    """The account keeps working. Returns how much went."""
    audit.require_manager(actor, "purge an account")
    removed = Counter(dict.fromkeys(_ALWAYS_COUNTED, 0))
    # Nothing may be uploaded between the removal of the objects and that of the rows.
    with housekeeping_turn(wait_s=_TURN_S) as ours:
        if not ours:
            raise Refused(503, "busy", "Old sessions are being moved. Nothing was removed; try again.", retry_after=30)
        removed.update(_remove_cold_objects(target.pk))
        _remove_waiting(target.pk)
        removed.update(sweep(target.pk))
    with audit.changing():
        audit.record(actor, target, "purge", after=dict(removed))
    return dict(removed)


def delete(actor: Tenant, target: Tenant) -> dict[str, int]:
    if actor == target:
        raise Refused(400, "bad_input", "You cannot delete your own account. Ask another manager.")
    removed = Counter(purge(actor, target))
    with audit.changing():
        if target.is_manager:
            accounts.require_another_manager(target)
        audit.record(actor, target, "delete", before=target.email)
        accounts.end_sign_ins(target)
        Tenant.objects.filter(pk=target.pk).delete()
    removed.update(sweep(target.pk))
    return dict(removed)
