"""Money, times and changes, as the pages and the admin write them."""

from datetime import UTC, datetime

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.text import capfirst
from django.utils.timesince import timesince

from tenants.models import Tenant

register = template.Library()
_CHANGES = {field.name: str(field.verbose_name) for field in Tenant._meta.fields} | {
    "adapt": "applied suggestion",
    "agent_keys": "bound keys",
    "keepalive_session": "session override",
}


@register.filter
def in_words(field: str) -> str:
    """What an audit entry is about."""
    return capfirst(_CHANGES.get(field, field.replace("_", " "))) or ""


@register.filter
def usd(amount: float | None) -> str:
    if amount is None:
        return "unpriced"
    size = round(abs(amount), 4)
    sign = "\N{MINUS SIGN}" if amount < 0 and size else ""
    return f"{sign}${size:,.{4 if 0 < size < 0.01 else 2}f}"


@register.filter
def ago(moment: datetime | int | None) -> str:
    """Takes a time, or epoch milliseconds."""
    if not moment:
        return "never"
    at = datetime.fromtimestamp(moment / 1000, UTC) if isinstance(moment, int) else moment
    text = "just now" if (timezone.now() - at).total_seconds() < 60 else f"{timesince(at, depth=1)} ago"
    return format_html('<time datetime="{}" title="{}">{}</time>', at.isoformat(), f"{at:%Y-%m-%d %H:%M} UTC", text)
