"""What pages say of an account whose role or team comes from the provider."""

from django import forms
from django.conf import settings
from django.utils.html import format_html

from tenants.models import Tenant


def set_by_groups(account: Tenant) -> list[str]:
    options = settings.SIGN_ON
    given = {"role": options.gives_role, "team": options.oidc_team_groups}
    return [field for field, is_given in given.items() if is_given and account.signs_on]


def mark_fields(form: forms.BaseForm, account: Tenant) -> None:
    for name in form.fields.keys() & set_by_groups(account):
        text = "Comes from {}: its groups may replace this at the next sign-on."
        form.fields[name].help_text = format_html(text, settings.SIGN_ON.oidc_name)
