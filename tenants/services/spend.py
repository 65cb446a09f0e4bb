"""What each account has spent this month."""

from datetime import UTC, date, datetime
from typing import Any

from django.db import transaction
from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from dashboard.filters import Selection
from dashboard.reports.totals import Totals
from dashboard.totals.figures import TOTALS
from dashboard.totals.periods import Period
from dashboard.totals.reading import TotalsSource
from tenants.models import MonthlySpend, Tenant

FIGURES = ("requests", "unpriced_requests", "spent_usd", "saved_usd")


def this_month() -> date:
    return timezone.now().date().replace(day=1)


def copy_month(tenant_id: str, start: int) -> None:
    """From the dashboard's totals, for the month in UTC that starts at this instant."""
    month = Selection(tenant=tenant_id, since=start, until=Period.MONTH.next_start(start + 1))
    first_day = datetime.fromtimestamp(start / 1000, UTC).date()
    with transaction.atomic():
        copy, _ = MonthlySpend.objects.select_for_update().get_or_create(tenant_id=tenant_id, month=first_day)
        # Read under the lock, so that an older figure cannot overwrite another worker's newer one.
        found = Totals(**TotalsSource(month).total(TOTALS))
        copy.requests, copy.unpriced_requests = found.requests, found.unpriced_requests
        copy.spent_usd, copy.saved_usd = found.spent_usd or 0.0, found.total_saved_usd or 0.0
        copy.save()


def with_spend(tenants: QuerySet[Tenant]) -> QuerySet[Any]:
    """Adds each of `FIGURES`, month to date."""
    totals = MonthlySpend.objects.filter(tenant_id=OuterRef("pk"), month=this_month())
    zero = {name: 0.0 if name.endswith("_usd") else 0 for name in FIGURES}
    return tenants.annotate(**{name: Coalesce(Subquery(totals.values(name)), zero[name]) for name in FIGURES})
