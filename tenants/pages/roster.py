"""The Tenants tab: every account, and one account."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Q, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from dashboard.pages import render_tab
from tenants.api.documents import tenant_document, tenant_documents
from tenants.locks.forms import AccountLocks, ServiceLocks
from tenants.locks.models import Lock
from tenants.models import MonthlySpend, Role, Team, Tenant, Token
from tenants.pages import configuring
from tenants.pages.actions import Action, serve, signed_in
from tenants.pages.dead_ends import dead_end
from tenants.pages.settings import AccountFields, Profile, RevokeToken, UnbindKeys, about
from tenants.pages.tokens import lifetime_field
from tenants.services import purge, signin, spend, tokens

_PER_PAGE = 50


class Standing(AccountFields):
    team = forms.ChoiceField(
        required=False, help_text="This month's figures move with it. A first team takes them all."
    )
    role = forms.ChoiceField(
        choices=Role.choices, help_text="A lead reads the team's figures. A manager reads and changes every account."
    )
    max_rows = forms.IntegerField(label="Row quota", min_value=0, help_text="Requests kept. 0 is the server's quota.")
    disabled = forms.BooleanField(required=False, help_text="Signs the owner out, and refuses their traffic.")
    disabled_reason = forms.CharField(label="Reason", required=False, help_text="The owner is told this.")

    def prepare(self) -> None:
        super().prepare()
        self.fields["team"].choices = [("", "No team"), *Team.objects.values_list("name", "name")]  # type: ignore[attr-defined]
        self.initial["team"] = self.account.team_name


class Reissue(Action):
    def prepare(self) -> None:
        self.fields["days"] = lifetime_field()

    def act(self) -> HttpResponse:
        token = tokens.reissue(self.actor, self.account, self.cleaned_data["days"])
        context = {"account": tenant_document(self.account), "token": token}
        return render_tab(self.request, "tenants", "tenants/reissued.html", context)


class SendReset(Action):
    done = "The owner was mailed a code, and a link to the page that takes it."

    def act(self) -> None:
        signin.send_reset(self.request, self.actor, self.account)


class Remove(Action):
    confirm = forms.CharField(
        label="Type the account's address to confirm", widget=forms.TextInput({"autocomplete": "off"})
    )

    def act(self) -> HttpResponse:
        purge.require_confirmation(self.account, self.cleaned_data["confirm"])
        deleting = "delete" in self.data
        removed = (purge.delete if deleting else purge.purge)(self.actor, self.account)
        done = "Deleted" if deleting else "Purged"
        messages.success(self.request, f"{done} {self.account.email}. Requests removed: {removed['requests']:,}.")
        return redirect("tenants" if deleting else self.request.path)


def roster(request: HttpRequest) -> HttpResponse:
    sought = request.GET.get("q", "").replace("\0", "").strip()
    holders = Token.objects.filter(prefix=tokens.as_prefixes(sought)).values("tenant")
    named = Q(email__icontains=sought) | Q(label__icontains=sought) | Q(team__name__icontains=sought)
    found = Tenant.objects.filter(named | Q(pk=sought) | Q(pk__in=holders))
    if team := request.GET.get("team", "").replace("\0", ""):
        found = found.filter(team__name=team)
    by_spend = sorted(tenant_documents(found), key=lambda account: -account.spent_usd)
    totals = MonthlySpend.objects.filter(month=spend.this_month())
    context = {
        "sought": sought,
        "team": team,
        "locks": Lock.objects.filter(account=None),
        "page": Paginator(by_spend, _PER_PAGE).get_page(request.GET.get("page")),
        "count": Tenant.objects.count(),
        "month": totals.aggregate(**{name: Sum(name, default=0) for name in spend.FIGURES}),
        "recording": settings.DASHBOARD.dashboard_content,
    }
    actions: dict[str, type[Action]] = {
        "choices": configuring.DefaultChoices,
        "document": configuring.DefaultDocument,
        "locks": ServiceLocks,
    }
    return serve(request, "tenants", "tenants/roster.html", actions, context)


def account(request: HttpRequest, id: str) -> HttpResponse:
    if not (target := Tenant.objects.filter(pk=id).first()):
        return dead_end(
            404, "There is no such account", "It may have been deleted.", "All accounts", reverse("tenants")
        )
    actions = {
        "profile": Profile,
        "standing": Standing,
        "choices": configuring.ChoicesForm,
        "document": configuring.YamlForm,
        "locks": AccountLocks,
        "revoke": RevokeToken,
        "unbind": UnbindKeys,
        "reissue": Reissue,
        "reset": SendReset,
        "remove": Remove,
    }
    context = about(target, signed_in(request)) | {"purged": purge.PURGED, "deleted": purge.DELETED}
    return serve(request, "tenants", "tenants/account.html", actions, context, target)
