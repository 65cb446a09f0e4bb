"""The admin's actions. Each asks first, and then calls the service that the API calls."""

from collections.abc import Callable
from typing import Any, ClassVar

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import pluralize
from django.template.response import TemplateResponse

from proxy.errors import Refused
from proxy.presets import PRESETS
from tenants.credentials import TOKEN_START
from tenants.models import Team, Tenant, Token
from tenants.once.middleware import repeatable
from tenants.pages.actions import signed_in
from tenants.pages.tokens import lifetime_field
from tenants.services import accounts, configs, purge, signin, teams, tokens

_PAGE = "tenants/admin/action.html"


class ListAction(forms.Form):
    title: ClassVar[str]
    warning: ClassVar[str]
    done: ClassVar[str]

    def __init__(self, request: HttpRequest, targets: QuerySet[Any]) -> None:
        super().__init__(request.POST if "confirmed" in request.POST else None)
        self.request, self.targets, self._plural = request, list(targets), targets.model._meta.verbose_name_plural

    def name_of(self, target: Any) -> str:
        return str(target)

    def apply(self, actor: Tenant, target: Any) -> str | None:
        """May return a secret, to be shown once."""
        raise NotImplementedError

    @classmethod
    def as_action(cls) -> Callable[[Any, HttpRequest, QuerySet[Any]], HttpResponse | None]:
        @admin.action(description=cls.title)
        def action(model_admin: Any, request: HttpRequest, chosen: QuerySet[Any]) -> HttpResponse | None:
            if not chosen:
                messages.warning(request, "Nothing was changed: what you chose is no longer there.")
                return None
            form = cls(request, chosen)
            context = {"form": form, "action": action.__name__, "title": cls.title, "opts": model_admin.opts}
            context = model_admin.admin_site.each_context(request) | context
            if not form.is_valid():
                named = [(target.pk, form.name_of(target)) for target in form.targets]
                return repeatable(TemplateResponse(request, _PAGE, context | {"chosen": named}))
            secrets = form._apply_to_all(request)
            return TemplateResponse(request, _PAGE, context | {"secrets": secrets}) if secrets else None

        action.__name__ = cls.__name__.removesuffix("Form").lower()
        return action

    def _apply_to_all(self, request: HttpRequest) -> dict[str, str]:
        results = {}
        for target in self.targets:
            try:
                results[self.name_of(target)] = self.apply(signed_in(request), target)
            except Refused as refusal:
                messages.error(request, f"{self.name_of(target)}: {refusal}")
        if results:
            which = next(iter(results)) if len(results) == 1 else f"{len(results)} {self._plural}"
            messages.success(request, self.done.format(which))
        return {email: secret for email, secret in results.items() if secret}


class Disable(ListAction):
    title, done = "Disable", "Disabled {}."
    warning = "The owners are signed out and their traffic is refused. Their data stays."
    reason = forms.CharField(required=False, max_length=500, help_text="The owners are told this.")

    def apply(self, actor: Tenant, target: Tenant) -> None:
        accounts.update(actor, target, accounts.Changes(disabled=True, disabled_reason=self.cleaned_data["reason"]))


class Enable(ListAction):
    title, done = "Enable", "Enabled {}."
    warning = "Their tokens work again."

    def apply(self, actor: Tenant, target: Tenant) -> None:
        accounts.update(actor, target, accounts.Changes(disabled=False))


class PresetForm(ListAction):
    title, done = "Change preset", "Changed the preset of {}."
    warning = "It applies to new output from the next request. What was already sent stays, and so does the cache."
    preset = forms.ChoiceField(
        required=False, choices=[("", "Follow the default"), *zip(PRESETS, PRESETS, strict=True)]
    )

    def apply(self, actor: Tenant, target: Tenant) -> None:
        text = configs.with_choices(target.config_yaml, preset=self.cleaned_data["preset"])
        accounts.update(actor, target, accounts.Changes(config_yaml=text))


class MoveForm(ListAction):
    title, done = "Move to a team", "Moved {}."
    warning = (
        "This month's figures move with them, and closed months stay where they are. "
        "An account's first team takes all of its history, which follows any move until that month ends. "
        "A team lead then leads the new team."
    )
    team = forms.ModelChoiceField(Team.objects.all(), required=False, empty_label="No team")

    def apply(self, actor: Tenant, target: Tenant) -> None:
        teams.move(actor, target, self.cleaned_data["team"])


class ReissueForm(ListAction):
    title, done = "Reissue a token", "Reissued the token of {}."
    warning = "Every token of these accounts stops working. Each gets one new token, shown once on the next page."

    def __init__(self, request: HttpRequest, targets: QuerySet[Any]) -> None:
        super().__init__(request, targets)
        self.fields["days"] = lifetime_field()

    def apply(self, actor: Tenant, target: Tenant) -> str:
        if count := target.agent_keys.count():
            still = f"{target.email} is still known by {count} bound provider key{pluralize(count)}."
            messages.warning(self.request, f"{still} To end that, use “{Unbind.title}”.")
        return tokens.reissue(actor, target, self.cleaned_data["days"])


class Unbind(ListAction):
    title, done = "Unbind provider keys", "Unbound the keys of {}."
    warning = "Agents that are known only by a bound provider key are refused. Tokens keep working."

    def apply(self, actor: Tenant, target: Tenant) -> None:
        tokens.unbind_keys(actor, target)


class Revoke(ListAction):
    title, done = "Revoke", "Revoked {}."
    warning = "Agents that use these tokens are refused from now on. This cannot be undone."

    def name_of(self, target: Token) -> str:
        return f"{TOKEN_START}{target.prefix}… ({target.label or 'no name'}) of {target.tenant.email}"

    def apply(self, actor: Tenant, target: Token) -> None:
        tokens.revoke(actor, target.tenant, target.prefix)


class ResetForm(ListAction):
    title, done = "Mail a password reset", "Mailed a code to {}."
    warning = "Each owner gets a code and a link with which to choose a new password. The old one works until then."

    def apply(self, actor: Tenant, target: Tenant) -> None:
        signin.send_reset(self.request, actor, target)


class Purge(ListAction):
    title, done = "Purge data", "Purged {}."
    warning = "The accounts keep working. Each loses for good:"
    removed = tuple(purge.PURGED)
    confirm = forms.CharField(widget=forms.TextInput({"autocomplete": "off"}))

    def __init__(self, request: HttpRequest, targets: QuerySet[Any]) -> None:
        super().__init__(request, targets)
        self._phrase = targets[0].email if len(targets) == 1 else f"{len(targets)} accounts"
        self.fields["confirm"].help_text = f"Type “{self._phrase}”."

    def clean_confirm(self) -> None:
        if self.cleaned_data["confirm"].lower() != self._phrase:
            raise forms.ValidationError("That does not match.")

    def apply(self, actor: Tenant, target: Tenant) -> None:
        purge.purge(actor, target)


class Delete(Purge):
    title, done = "Delete", "Deleted {}."
    warning = "Only the audit entries stay. Each account loses for good:"
    removed = (*purge.PURGED, purge.DELETED)

    def apply(self, actor: Tenant, target: Tenant) -> None:
        purge.delete(actor, target)


_OFFERED = (Disable, Enable, MoveForm, PresetForm, ReissueForm, Unbind, ResetForm, Purge, Delete)
ACTIONS = [each.as_action() for each in _OFFERED if not (each is ResetForm and settings.SIGN_ON.oidc_only)]
