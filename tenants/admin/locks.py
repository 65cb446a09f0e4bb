"""Locks in the admin."""

from django import forms
from django.contrib import admin

from tenants.admin.actions import ListAction
from tenants.admin.base import AddsThroughForm
from tenants.locks import services
from tenants.locks.forms import LockFields, lock_changes
from tenants.locks.models import Lock, Setting
from tenants.models import Tenant


class NewLocks(LockFields):
    account = forms.ModelChoiceField(Tenant.objects.all(), required=False, empty_label="Every account")
    field_order = ("account",)

    def save(self, actor: Tenant) -> None:
        """What is left empty stays as it is."""
        given = lock_changes({name: self.cleaned_data[name] for name in Setting.values}).model_dump(exclude_none=True)
        services.change(actor, self.cleaned_data["account"], services.LockChanges(**given))


class Unlock(ListAction):
    title, done = "Unlock", "Unlocked the {}."
    warning = "What each account had chosen applies again, from its next request."

    def apply(self, actor: Tenant, target: Lock) -> None:
        services.change(actor, target.account, lock_changes({target.setting: None}))


class LockAdmin(AddsThroughForm):
    add_form = NewLocks
    add_title = "Lock settings"
    list_display = ("setting", "value", "whose", "locked_by", "locked_at")
    list_display_links = None
    list_select_related = ("account",)
    list_filter = ("setting",)
    search_fields = ("account__email",)
    actions = (Unlock.as_action(),)

    @admin.display(description="for", ordering="account__email")
    def whose(self, lock: Lock) -> str:
        return str(lock.account or "Every account")
