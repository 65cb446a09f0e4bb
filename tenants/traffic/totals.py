"""Adds each written batch of requests to the monthly totals."""

import logging
import threading
from collections import defaultdict
from datetime import UTC, date, datetime

from django.db import Error, connection, transaction
from django.db.models import F

from dashboard.models import Request
from proxy.outcome import Outcome
from tenants.models import MonthlySpend, Tenant
from tenants.services.purge import sweep

log = logging.getLogger(__name__)


class Totals:
    """What the accounts database cannot take waits in memory for the next `flush`."""

    def __init__(self) -> None:
        self._waiting: dict[tuple[str, date], dict[str, float]] = defaultdict(lambda: defaultdict(int))
        self._lock = threading.Lock()

    def add(self, batch: list[tuple[Outcome, Request]], **_: object) -> None:
        with self._lock:
            for _outcome, row in batch:
                month = datetime.fromtimestamp(row.ts / 1000, UTC).date().replace(day=1)
                figures = self._waiting[row.tenant_id, month]
                figures["requests"] += row.kind == "request"
                figures["unpriced_requests"] += row.spent_usd is None
                figures["spent_usd"] += row.spent_usd or 0.0
                figures["saved_usd"] += row.total_saved_usd or 0.0
        self.flush()

    def flush(self) -> None:
        with self._lock:
            try:
                for (tenant, month), figures in list(self._waiting.items()):
                    _book(tenant, month, figures)
                    del self._waiting[tenant, month]
            except Error as error:
                log.debug("The monthly totals will be written later: %s", error)
            finally:
                connection.close()


def _book(tenant: str, month: date, figures: dict[str, float]) -> None:
    if not Tenant.objects.filter(pk=tenant).exists():
        # A request that was under way when its account was deleted.
        sweep(tenant)
        return
    with transaction.atomic():
        total, _ = MonthlySpend.objects.get_or_create(tenant_id=tenant, month=month)
        MonthlySpend.objects.filter(pk=total.pk).update(**{name: F(name) + more for name, more in figures.items()})
