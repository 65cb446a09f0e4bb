"""Copies each account's monthly totals into the accounts database, where lists of accounts can sort by them."""

import logging
import threading
import time

from django.conf import settings
from django.db import Error, connection

from dashboard.models import Request
from dashboard.totals.models import Total
from dashboard.totals.periods import BY_ACCOUNT, Period
from proxy.outcome import Outcome
from tenants.models import Tenant
from tenants.services.purge import sweep
from tenants.services.spend import copy_month

log = logging.getLogger(__name__)


class SpendCounter:
    """What the accounts database cannot take waits in memory for the next `flush`."""

    def __init__(self) -> None:
        self._waiting: set[tuple[str, int]] = set()
        self._caught_up = False
        self._lock = threading.Lock()

    def add(self, batch: list[tuple[Outcome, Request]], **_: object) -> None:
        with self._lock:
            self._waiting |= {(row.tenant_id, Period.MONTH.start(row.ts)) for _outcome, row in batch}
        self.flush()

    def catch_up(self) -> None:
        """The first call also makes the copies that a killed worker may have left unmade."""
        if settings.DASHBOARD.dashboard and not self._caught_up:
            last_month = Period.MONTH.start(Period.MONTH.start(int(time.time() * 1000)) - 1)
            recent = Total.objects.filter(level=BY_ACCOUNT, period=Period.MONTH, ts__gte=last_month)
            found = set(recent.values_list("tenant_id", "ts"))
            accounts = set(Tenant.objects.values_list("pk", flat=True))
            with self._lock:
                self._waiting |= {(tenant, month) for tenant, month in found if tenant in accounts}
            self._caught_up = True
        self.flush()

    def flush(self) -> None:
        with self._lock:
            try:
                for tenant, month in list(self._waiting):
                    if Tenant.objects.filter(pk=tenant).exists():
                        copy_month(tenant, month)
                    else:
                        # A request that was under way when its account was deleted.
                        sweep(tenant)
                    self._waiting.remove((tenant, month))
            except Error as error:
                log.debug("The monthly totals will be copied later: %s", error)
            finally:
                connection.close()
