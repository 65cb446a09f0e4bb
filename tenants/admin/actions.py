"""The admin's actions on accounts. Each asks first, and then calls the service that the API calls."""

from collections.abc import Callable
from typing import Any, ClassVar

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from proxy.errors import Refused
from proxy.presets import PRESETS
from tenants.models import Tenant
from tenants.pages.actions import signed_in
from tenants.services import accounts, configs, purge, signin, tokens


class AccountAction(forms.Form):
    title: ClassVar[str]
    warning: ClassVar[str]
    done: ClassVar[str]

    def __init__(self, targets: list[Tenant], data: Any) -> None:
        super().__init__(data)
        self.targets = targets

    def apply(self, actor: Tenant, target: Tenant) -> str | None:
        """May return a secret, to be shown once."""
        raise NotImplementedError

    @classmethod
    def as_action(cls) -> Callable[[Any, HttpRequest, QuerySet[Tenant]], HttpResponse | None]:
        @admin.action(description=cls.title)
        def action(model_admin: Any, request: HttpRequest, chosen: QuerySet[Tenant]) -> HttpResponse | None:
            form = cls(list(chosen), request.POST if "confirmed" in request.POST else None)
            context = {"form": form, "action": action.__name__, "title": cls.title, "opts": model_admin.opts}
            if form.is_valid():
                if not (secrets := form._apply_to_all(request)):
                    return None
                context["secrets"] = secrets
            return TemplateResponse(
                request, "tenants/admin/action.html", model_admin.admin_site.each_context(request) | context
            )

        action.__name__ = cls.__name__.lower()
        return action

    def _apply_to_all(self, request: HttpRequest) -> dict[str, str]:
        results = {}
        for target in self.targets:
            try:
                results[target.email] = self.apply(signed_in(request), target)
            except Refused as refusal:
                messages.error(request, f"{target.email}: {refusal}")
        if results:
            which = next(iter(results)) if len(results) == 1 else f"{len(results)} accounts"
            messages.success(request, self.done.format(which))
        return {email: secret for email, secret in results.items() if secret}


class Disable(AccountAction):
    title, done = "Disable", "Disabled {}."
    warning = "The owners are signed out and their traffic is refused. Their data stays."
    reason = forms.CharField(required=False, max_length=500, help_text="The owners are told this.")

    def apply(self, actor: Tenant, target: Tenant) -> None:
        accounts.update(actor, target, accounts.Changes(disabled=True, disabled_reason=self.cleaned_data["reason"]))


class Enable(AccountAction):
    title, done = "Enable", "Enabled {}."
    warning = "Their tokens work again."

    def apply(self, actor: Tenant, target: Tenant) -> None:
        accounts.update(actor, target, accounts.Changes(disabled=False))


class PresetForm(AccountAction):
    title, done = "Change preset", "Changed the preset of {}."
    warning = "It applies to new output from the next request. What was already sent stays, and so does the cache."
    preset = forms.ChoiceField(
        required=False, choices=[("", "Follow the default"), *zip(PRESETS, PRESETS, strict=True)]
    )

    def apply(self, actor: Tenant, target: Tenant) -> None:
        text = configs.with_choices(target.config_yaml, preset=self.cleaned_data["preset"])
        accounts.update(actor, target, accounts.Changes(config_yaml=text))


class ReissueForm(AccountAction):
    title, done = "Reissue a token", "Reissued the token of {}."
    warning = "Every token of these accounts stops working. Each gets one new token, shown once on the next page."

    def apply(self, actor: Tenant, target: Tenant) -> str:
        return tokens.reissue(actor, target)


class ResetForm(AccountAction):
    title, done = "Mail a password reset", "Mailed a code to {}."
    warning = "Each owner gets a code with which to choose a new password. The old one works until then."

    def apply(self, actor: Tenant, target: Tenant) -> None:
        signin.send_reset(actor, target)


class Purge(AccountAction):
    title, done = "Purge data", "Purged {}."
    warning = (
        "Their requests, text, archive, ledger and spend totals are removed for good. The accounts keep working; "
        "a conversation under way pays for one cache rewrite."
    )
    confirm = forms.CharField(widget=forms.TextInput({"autocomplete": "off"}))

    def __init__(self, targets: list[Tenant], data: Any) -> None:
        super().__init__(targets, data)
        self._phrase = targets[0].email if len(targets) == 1 else f"{len(targets)} accounts"
        self.fields["confirm"].help_text = f"Type “{self._phrase}”."

    def clean_confirm(self) -> None:
        if self.cleaned_data["confirm"].lower() != self._phrase:
            raise forms.ValidationError("That does not match.")

    def apply(self, actor: Tenant, target: Tenant) -> None:
        purge.purge(actor, target)


class Delete(Purge):
    title, done = "Delete", "Deleted {}."
    warning = "The accounts and all of their data are removed for good. Their audit entries stay."

    def apply(self, actor: Tenant, target: Tenant) -> None:
        purge.delete(actor, target)


ACTIONS = [each.as_action() for each in (Disable, Enable, PresetForm, ReissueForm, ResetForm, Purge, Delete)]
