"""The admin's read-only tables."""

from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.text import Truncator

from tenants.admin.actions import Revoke
from tenants.admin.base import Records
from tenants.admin.traffic import RequestAdmin
from tenants.models import AuditEntry, Feedback, MonthlySpend, Tenant
from tenants.templatetags.figures import usd


class ByAccount(Records):
    """For a table that names its account by id alone, because it may be in another database."""

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        listing = super().get_changelist_instance(request)
        emails = dict(
            Tenant.objects.filter(pk__in={row.tenant_id for row in listing.result_list}).values_list("pk", "email")
        )
        for row in listing.result_list:
            row.email = emails.get(row.tenant_id, row.tenant_id)
        return listing

    def get_search_results(self, request: HttpRequest, rows: QuerySet[Any], term: str) -> tuple[QuerySet[Any], bool]:
        found, repeats = super().get_search_results(request, rows, term)
        if term.strip():
            named = Tenant.objects.filter(Q(email__icontains=term.strip()) | Q(label__icontains=term.strip()))
            found |= rows.filter(tenant_id__in=list(named.values_list("pk", flat=True)[:500]))
        return found, repeats

    def account(self, row: Any) -> str:
        name = getattr(row, "email", None) or Tenant.objects.filter(pk=row.tenant_id).first() or row.tenant_id
        return format_html('<a href="{}">{}</a>', reverse("admin:tenants_tenant_change", args=[row.tenant_id]), name)


class AccountRequestAdmin(ByAccount, RequestAdmin):
    list_display = ("id", "time", "account", *RequestAdmin.list_display[2:])
    summary_fields = ("account", *RequestAdmin.summary_fields)
    search_fields = (*RequestAdmin.search_fields, "=tenant_id")
    search_help_text = "By account, model, or a whole session id."


class SpendAdmin(ByAccount):
    list_display = ("period", "account", "requests", "unpriced_requests", "spent", "saved")
    list_display_links = None
    date_hierarchy = "month"
    search_fields = ("=tenant_id",)
    ordering = ("-month", "-spent_usd")

    @admin.display(ordering="month", description="month")
    def period(self, row: MonthlySpend) -> str:
        return f"{row.month:%B %Y}"

    def spent(self, row: MonthlySpend) -> str:
        return usd(row.spent_usd)

    @admin.display(ordering="saved_usd")
    def saved(self, row: MonthlySpend) -> str:
        return usd(row.saved_usd)


class TokenAdmin(Records):
    list_display = fields = (
        "prefix",
        "tenant",
        "label",
        "scope_names",
        "created_at",
        "last_used_at",
        "expires_at",
        "revoked_at",
    )
    list_filter = (("revoked_at", admin.EmptyFieldListFilter), "last_used_at")
    search_fields = ("prefix", "label", "tenant__email")
    search_help_text = "By token, name or account."
    actions = (Revoke.as_action(),)


class AuditAdmin(Records):
    list_display = ("at", "actor_email", "via", "target_email", "field", "was", "became")
    list_filter = ("at", "field")
    search_fields = ("actor_email", "via", "target_email", "field", "=actor", "=target", "=before", "=after")

    def was(self, entry: AuditEntry) -> str:
        return Truncator(entry.before).chars(50)

    def became(self, entry: AuditEntry) -> str:
        return Truncator(entry.after).chars(50)


class FeedbackAdmin(Records):
    list_display = ("created_at", "email", "agent", "overall", "excerpt", "mailed_at")
    list_filter = ("agent", "created_at")
    search_fields = ("email", "comment")

    def overall(self, feedback: Feedback) -> str:
        return f"{feedback.scores['overall']} of 5"

    @admin.display(description="comment")
    def excerpt(self, feedback: Feedback) -> str:
        return Truncator(feedback.comment).chars(80)
