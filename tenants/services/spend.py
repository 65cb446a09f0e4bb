"""What each account has spent this month."""

from datetime import date
from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from tenants.models import MonthlySpend, Tenant

FIGURES = ("requests", "unpriced_requests", "spent_usd", "saved_usd")


def this_month() -> date:
    return timezone.now().date().replace(day=1)


def with_spend(tenants: QuerySet[Tenant]) -> QuerySet[Any]:
    """Adds each of `FIGURES`, month to date."""
    totals = MonthlySpend.objects.filter(tenant_id=OuterRef("pk"), month=this_month())
    zero = {name: 0.0 if name.endswith("_usd") else 0 for name in FIGURES}
    return tenants.annotate(**{name: Coalesce(Subquery(totals.values(name)), zero[name]) for name in FIGURES})
