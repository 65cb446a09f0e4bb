"""The Settings tab: the signed-in user's own account."""

from contextlib import suppress
from typing import Any

from django import forms
from django.conf import settings as server
from django.db import Error
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from proxy.presets import PRESETS
from tenants.adapt import HostedStore
from tenants.api.documents import tenant_document
from tenants.budgets.api import BudgetDocument, budget_document
from tenants.budgets.standings import budgets_of, standings
from tenants.locks.in_force import holding, reasons
from tenants.locks.models import Setting
from tenants.models import AuditEntry, Service, Tenant
from tenants.pages import configuring
from tenants.pages.actions import Action, EditAction, new_password_field, password_field, serve, signed_in
from tenants.pages.setup import NewTokenForm
from tenants.services import accounts, signin, tokens
from tenants.services.fields import checked
from tenants.signon import notes
from tenants.traffic.tenancy import caller_of, config_of
from tenants.upstreams import CLOUDS, PROVIDERS

_RECENT_CHANGES = 15


def upstream_fields(account: Tenant) -> dict[str, str]:
    """By provider. A cloud is left out unless the service offers it or the account has chosen it."""
    unused = [each for each in CLOUDS if not (server.UPSTREAMS.by_provider[each] or getattr(account, f"up_{each}"))]
    return {provider: f"up_{provider}" for provider in PROVIDERS if provider not in unused}


def offer_upstreams(form: forms.BaseForm, account: Tenant) -> None:
    """Gives a form a list of names for each provider."""
    for provider, field in upstream_fields(account).items():
        names = list(server.UPSTREAMS.by_provider[provider])
        choices = [(name, name) for name in names]
        if (current := getattr(account, field)) not in names:
            choices.insert(0, (current, f"{current} (no longer offered)" if current else "The service's default"))
        form.fields[field] = forms.ChoiceField(
            label=forms.fields_for_model(Tenant, [field])[field].label,
            choices=choices if names else [(current, "This service has none")],
            required=False,
            disabled=not names,
        )


class AccountFields(EditAction):
    """Each field is the account's own of that name."""

    def prepare(self) -> None:
        notes.mark_fields(self, self.account)
        self.initial = {name: getattr(self.account, name) for name in self.fields if name != "opened_with"}

    def act(self) -> None:
        accounts.update(self.actor, self.account, checked(accounts.Changes, self.changes))


class Profile(AccountFields):
    label = forms.CharField(label="Name", required=False)
    holdout = forms.FloatField(
        min_value=0,
        max_value=1,
        help_text="The share of new sessions left untouched, to measure the saving. 0 follows the server.",
    )

    def prepare(self) -> None:
        offer_upstreams(self, self.account)
        if why := reasons(holding(self.account)).get(Setting.HOLDOUT):
            self.fields["holdout"].disabled, self.fields["holdout"].help_text = True, why
        self.order_fields(["label", *upstream_fields(self.account).values()])
        super().prepare()
        if why:
            self.initial["holdout"] = caller_of(self.account, Service.current().default_config).holdout


class Consents(AccountFields):
    capture_content = forms.BooleanField(label="Record the text of my requests", required=False)
    keepalive_opt_out = forms.BooleanField(
        label="Never keep my cache warm",
        required=False,
        help_text="Keep-alive holds your last request and key in memory, and pings the provider at your expense.",
    )
    keepalive_subscription = forms.BooleanField(
        label="Allow pings on my subscription login", required=False, help_text="They use the plan's quota."
    )

    def prepare(self) -> None:
        state = "on, so this choice decides" if server.DASHBOARD.dashboard_content else "off, so no text is stored now"
        self.fields[
            "capture_content"
        ].help_text = f"Redacted, for the diff view, and managers can read it. The operator's own switch is {state}."
        super().prepare()


class RevokeToken(Action):
    done = "The token is revoked."
    token = forms.CharField()

    def act(self) -> None:
        tokens.revoke(self.actor, self.account, self.cleaned_data["token"])


class BindKey(Action):
    done = "The key is bound. Only its hash is kept."
    key = password_field("Provider key", "off")

    def act(self) -> None:
        tokens.bind_key(self.actor, self.cleaned_data["key"].strip())


class UnbindKeys(Action):
    done = "No key is bound now."

    def act(self) -> None:
        tokens.unbind_keys(self.actor, self.account)


class ChangePassword(Action):
    done = "Your password is changed, and your other browsers are signed out."
    old_password = password_field("Current password", "current-password")
    new_password = new_password_field()

    def prepare(self) -> None:
        if not self.actor.has_usable_password():
            del self.fields["old_password"]

    def act(self) -> None:
        signin.change_password(self.request, self.actor, checked(signin.PasswordChange, self.cleaned_data))


class EndSession(Action):
    done = "That browser is signed out."
    session = forms.CharField()

    def act(self) -> None:
        signin.end_session(self.actor, self.cleaned_data["session"])


def _budgets(account: Tenant, viewer: Tenant) -> list[BudgetDocument]:
    """An opt-out must be within reach while the metrics database is down."""
    with suppress(Error):
        return [budget_document(viewer, each) for each in standings(budgets_of(account))]
    return []


def about(account: Tenant, viewer: Tenant) -> dict[str, Any]:
    """What the templates say of any account."""
    document = tenant_document(account)
    return {
        "account": document,
        "signs_on_with": account.signs_on and server.SIGN_ON.oidc_name,
        "set_by_groups": notes.set_by_groups(account),
        "config": config_of(account, Service.current().default_config),
        "budgets": _budgets(account, viewer),
        "locks": holding(account).values(),
        "preset": PRESETS.get(document.preset),
        "tokens": account.tokens.filter(revoked_at=None),
        "changes": AuditEntry.objects.filter(target=account.pk)[:_RECENT_CHANGES],
        "recording": server.DASHBOARD.dashboard_content,
    }


def _changeable(owner: Tenant) -> list[tuple[str, str]]:
    """What the owner may choose, and on which tab."""
    fixed = {*HostedStore(owner.pk).locked(), *holding(owner)}
    tabs = {(Setting.PRESET, "compaction"): "components", (Setting.CACHE_STRATEGY, "cache"): "keepalive"}
    return [(names[0].label, tab) for names, tab in tabs.items() if fixed.isdisjoint(names)]


def own_settings(request: HttpRequest) -> HttpResponse:
    owner = signed_in(request)
    sessions = owner.sessions.filter(expire_date__gt=timezone.now()).order_by("-last_seen_at")
    actions = {
        "profile": Profile,
        "consents": Consents,
        "choices": configuring.ChoicesForm,
        "document": configuring.YamlForm,
        "new_token": NewTokenForm,
        "revoke": RevokeToken,
        "bind": BindKey,
        "unbind": UnbindKeys,
        "password": ChangePassword,
        "end_session": EndSession,
    }
    context = about(owner, owner) | {"sessions": [(each, signin.is_current(request, each)) for each in sessions]}
    context["changeable"] = _changeable(owner)
    return serve(request, "settings", "tenants/settings.html", actions, context)
