"""Teams in the admin. Accounts are moved from the list of accounts."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.db import transaction
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.http import urlencode

from proxy.errors import Refused
from tenants.admin.actions import ListAction
from tenants.admin.base import Records
from tenants.models import Role, Team, Tenant
from tenants.pages.actions import signed_in
from tenants.services import teams


class TeamForm(forms.ModelForm):  # type: ignore[type-arg]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if settings.SIGN_ON.oidc_team_groups and "name" in self.fields:
            self.fields["name"].help_text = (
                "Sign-on finds a team by its name. Give this one in OIDC_TEAM_GROUPS, as GROUP=NAME, "
                "or members leave the team and its budget at their next sign-on."
            )

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        # A rehearsal, so that a refusal comes back in the form.
        with transaction.atomic():
            try:
                teams.rename(None, self.instance, name) if self.instance.pk else teams.create(None, name)
            except Refused as refusal:
                raise forms.ValidationError(str(refusal).removeprefix("team: ").capitalize()) from None
            transaction.set_rollback(True)
        return name


class Delete(ListAction):
    title, done = "Delete", "Deleted {}."
    warning = "Their members stay, and are in no team from this month on. Closed months keep the teams' names."

    def apply(self, actor: Tenant, target: Team) -> None:
        teams.delete(actor, target)


class TeamAdmin(Records):
    form = TeamForm
    actions = [Delete.as_action()]
    list_display = ("name", "size", "leads")
    search_fields = ("name",)
    ordering = ("name",)

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return signed_in(request).is_manager

    has_change_permission = has_add_permission

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ("name", *self.get_readonly_fields(request, obj))

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ("leads", "accounts", "links") if obj else ()

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        rows: QuerySet[Any] = super().get_queryset(request).annotate(size=Count("members"))
        return rows.prefetch_related("members")

    def save_model(self, request: HttpRequest, obj: Team, form: Any, change: bool) -> None:
        if change:
            teams.rename(signed_in(request), obj, obj.name)
        else:
            obj.pk = teams.create(signed_in(request), obj.name).pk

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        """The audit trail has it."""

    log_change = log_addition

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> HttpResponse:
        return redirect(f"{reverse('admin:tenants_auditentry_changelist')}?field=team")

    @admin.display(description="members", ordering="size")
    def size(self, team: Any) -> str:
        return format_html('<a href="{}">{}</a>', _accounts_of(team), team.size)

    def leads(self, team: Team) -> str:
        return ", ".join(each.email for each in team.members.all() if each.role == Role.LEAD) or "-"

    @admin.display(description="members")
    def accounts(self, team: Team) -> str:
        links = ((reverse("admin:tenants_tenant_change", args=[each.pk]), each.email) for each in team.members.all())
        return format_html_join(", ", '<a href="{}">{}</a>', links) or "-"

    @admin.display(description="Go to")
    def links(self, team: Team) -> str:
        query = urlencode({"team": team.name})
        places = {
            "all accounts, to move some here": reverse("admin:tenants_tenant_changelist"),
            "its members": _accounts_of(team),
            "its dashboard": f"{reverse('dashboard')}#/overview?{query}",
            "its monthly report": f"{reverse('dashboard')}#/savings/report?{query}&by=account",
        }
        return format_html_join(" · ", '<a href="{1}">{0}</a>', places.items())


def _accounts_of(team: Team) -> str:
    return f"{reverse('admin:tenants_tenant_changelist')}?team__id__exact={team.pk}"
