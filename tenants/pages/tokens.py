"""The fields of a form that makes a token."""

from django import forms
from django.conf import settings
from django.template.defaultfilters import pluralize

from tenants.models import LABEL_LENGTH

_DAYS = (7, 30, 90, 365)


def lifetime_field() -> forms.TypedChoiceField:
    """In days. None, which comes first, is as long as the service allows."""
    longest = settings.HOSTED.token_max_days
    first = f"In {longest} day{pluralize(longest)}" if longest else "Never"
    shorter = [(days, f"In {days} days") for days in _DAYS if not longest or days < longest]
    return forms.TypedChoiceField(
        label="Token expires", choices=[("", first), *shorter], coerce=int, empty_value=None, required=False
    )


def name_field(example: str, *, required: bool = False) -> forms.CharField:
    widget = forms.TextInput({"placeholder": example})
    return forms.CharField(label="Name of the new token", required=required, max_length=LABEL_LENGTH, widget=widget)
