"""The form that locks settings, for the Tenants tab and the admin site."""

from typing import Any

from django import forms

from proxy.cachemodel.config import STRATEGIES
from proxy.presets import PRESETS
from tenants.locks import services
from tenants.models import Tenant
from tenants.pages.actions import EditAction
from tenants.services.fields import checked


def _lockable(names: Any) -> list[tuple[str, str]]:
    return [("", "No lock"), *((name, f"Locked at {name}") for name in names)]


class LockFields(forms.Form):
    preset = forms.ChoiceField(label="Preset lock", required=False, choices=_lockable(PRESETS))
    cache_strategy = forms.ChoiceField(label="Cache strategy lock", required=False, choices=_lockable(STRATEGIES))
    holdout = forms.FloatField(
        label="Holdout lock",
        required=False,
        min_value=0,
        max_value=1,
        help_text="A share from 0 to 1. Empty is no lock.",
    )
    tool_filter = forms.BooleanField(
        label="Lock the tool filter",
        required=False,
        help_text="Only what the YAML lists is left out, and not what the owner ticked in the Inventory.",
    )


def lock_changes(typed: dict[str, Any]) -> services.LockChanges:
    """An empty field is no lock. A holdout of 0 is one."""
    values = {name: None if value == "" or value is False else value for name, value in typed.items()}
    return checked(services.LockChanges, values)


class AccountLocks(LockFields, EditAction):
    done = "Saved. It applies from the next request."

    @property
    def locked_account(self) -> Tenant | None:
        return self.account

    def prepare(self) -> None:
        self.initial = services.placed_on(self.locked_account).model_dump()

    def act(self) -> None:
        services.change(self.actor, self.locked_account, lock_changes(self.changes))


class ServiceLocks(AccountLocks):
    locked_account = None
