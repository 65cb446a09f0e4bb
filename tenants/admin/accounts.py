"""Accounts in the admin."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db import transaction
from django.db.models import QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html_join
from django.utils.http import urlencode

from proxy.errors import Refused
from tenants.admin.actions import ACTIONS
from tenants.admin.base import Records
from tenants.locks.in_force import holding
from tenants.locks.models import Setting
from tenants.models import Service, Tenant
from tenants.pages.actions import show_refusal, signed_in
from tenants.pages.editing import EditForm
from tenants.pages.settings import offer_upstreams, upstream_fields
from tenants.services import accounts, configs
from tenants.services.fields import checked
from tenants.services.spend import with_spend
from tenants.signon import notes
from tenants.templatetags.figures import ago, usd

_OWNERS_CHOICES = ("capture_content", "keepalive_opt_out", "keepalive_subscription")


class TenantForm(EditForm, forms.ModelForm):  # type: ignore[type-arg]
    actor: Tenant

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        offer_upstreams(self, self.instance)
        notes.mark_fields(self, self.instance)
        self.remember_values()

    def clean_config_yaml(self) -> str:
        text: str = self.cleaned_data["config_yaml"].replace("\r\n", "\n")
        return self.instance.config_yaml if text == self.instance.config_yaml.strip() else text

    def clean(self) -> None:
        super().clean()
        # A rehearsal, so that a refusal comes back in the form, with what was typed.
        with transaction.atomic():
            try:
                self.apply()
            except Refused as refusal:
                show_refusal(self, refusal)
            transaction.set_rollback(True)

    def apply(self) -> None:
        changes = self.changes
        if "team" in changes:
            changes["team"] = str(changes["team"] or "")
        accounts.update(self.actor, self.instance, checked(accounts.Changes, changes))


class ConfigurationFilter(admin.SimpleListFilter):
    title = parameter_name = "configuration"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("default", "Follows the default"), ("own", "Has its own")]

    def queryset(self, request: HttpRequest, rows: QuerySet[Any]) -> QuerySet[Any]:
        choices = {"default": rows.filter(config_yaml=""), "own": rows.exclude(config_yaml="")}
        return choices.get(self.value() or "", rows)


class TenantAdmin(Records):
    form = TenantForm
    actions = ACTIONS
    list_display = ("email", "label", "team", "spent", "saved", "requests", "role", "enabled", "preset", "seen")
    list_select_related = ("team",)
    list_filter = ("team", "role", "disabled", ConfigurationFilter, "capture_content", "last_seen_at")
    search_fields = ("email", "label", "=id", "=tokens__prefix")
    search_help_text = "By address, name, id, or token. Requests, spend and savings are month to date."
    readonly_fields = (
        "email",
        "id",
        "created_at",
        "seen",
        "requests",
        "spent",
        "saved",
        "links",
        "bound_keys",
        "locked",
        *_OWNERS_CHOICES,
    )

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        upstreams = upstream_fields(obj or Tenant()).values()
        return (
            (None, {"fields": ("email", "id", "created_at", "seen", "label")}),
            ("Role and access", {"fields": ("team", "role", "disabled", "disabled_reason")}),
            ("This month", {"fields": ("requests", "spent", "saved", "links")}),
            (
                "Traffic",
                {"fields": (*upstreams, "locked", "config_yaml", "holdout", "max_rows", "bound_keys", "opened_with")},
            ),
            ("The owner's own choices", {"fields": _OWNERS_CHOICES}),
        )

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return signed_in(request).is_manager

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        default = Subquery(Service.objects.values("default_config")[:1])
        return with_spend(super().get_queryset(request).annotate(default_config=default))

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form: Any = super().get_form(request, obj, change, **kwargs)
        form.actor = signed_in(request)
        return form

    def save_model(self, request: HttpRequest, obj: Tenant, form: Any, change: bool) -> None:
        form.apply()

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        """The audit trail has it."""

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        return redirect(_list_of("tenants_auditentry", target=object_id))

    @admin.display(boolean=True, ordering="disabled")
    def enabled(self, account: Tenant) -> bool:
        return not account.disabled

    def preset(self, account: Any) -> str:
        if lock := holding(account).get(Setting.PRESET):
            return f"{lock.value} (locked)"
        name = configs.preset_name(configs.in_force(account.config_yaml, account.default_config or ""))
        return name if account.config_yaml else f"{name} (default)"

    def locked(self, account: Tenant) -> str:
        return " ".join(lock.sentence for lock in holding(account).values()) or "Nothing"

    @admin.display(ordering="requests")
    def requests(self, account: Any) -> str:
        return f"{account.requests:,}"

    @admin.display(ordering="spent_usd")
    def spent(self, account: Any) -> str:
        return usd(account.spent_usd) + (
            f" + {account.unpriced_requests:,} unpriced" if account.unpriced_requests else ""
        )

    @admin.display(ordering="saved_usd")
    def saved(self, account: Any) -> str:
        return usd(account.saved_usd)

    @admin.display(ordering="last_seen_at", description="last seen")
    def seen(self, account: Tenant) -> str:
        return ago(account.last_seen_at)

    @admin.display(description="bound provider keys")
    def bound_keys(self, account: Tenant) -> int:
        return account.agent_keys.count()

    @admin.display(description="See its")
    def links(self, account: Tenant) -> str:
        places = {
            "requests": _list_of("dashboard_request", tenant_id=account.pk),
            "tokens": _list_of("tenants_token", tenant__id__exact=account.pk),
            "earlier months": _list_of("tenants_monthlyspend", tenant_id=account.pk),
            "audit entries": _list_of("tenants_auditentry", target=account.pk),
            "dashboard": f"{reverse('dashboard')}#/overview?tenant={account.pk}",
        }
        return format_html_join(" · ", '<a href="{1}">{0}</a>', places.items())


def _list_of(model: str, **filters: str) -> str:
    return f"{reverse(f'admin:{model}_changelist')}?{urlencode(filters)}"
