"""Whose traffic a hard budget stops. The request path reads only memory, which one thread keeps fresh."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from typing import NamedTuple

from django.conf import settings
from django.db import Error, connections

from dashboard.reports.totals import Totals
from tenants.budgets import alerts, wording
from tenants.budgets.standings import Standing, all_budgets, measured, month_after, spent_in, start_of
from tenants.services.spend import this_month

log = logging.getLogger(__name__)
_PATIENCE_S = 5


class _Stop(NamedTuple):
    why: str
    until: float


class BudgetWatch:
    """While a database is away, what was last read from it holds, until the month ends."""

    def __init__(self) -> None:
        self._stops: dict[str, _Stop] = {}
        self._standings: list[Standing] = []
        self._spent: dict[date, dict[str, Totals]] = {}
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="budgets")

    def why_stopped(self, tenant: str) -> str:
        """Empty if the account may spend."""
        stop = self._stops.get(tenant)
        return stop.why if stop and time.time() < stop.until else ""

    def refresh(self, **_: object) -> None:
        """Blocks."""
        reading = self._thread.submit(self._read)
        try:
            reading.result(_PATIENCE_S)
        except (Error, TimeoutError) as error:
            reading.cancel()
            log.debug("The budgets were not read: %s", error)

    def send_mail(self) -> None:
        """Blocks."""
        try:
            alerts.mail_what_is_due(self._standings)
        except Error as error:
            log.debug("The budgets' mail will be sent later: %s", error)

    def close(self) -> None:
        self._thread.shutdown(wait=False)

    def _read(self) -> None:
        try:
            month, budgets = this_month(), list(all_budgets())
            self._standings = measured(budgets, month, self._spent_in(month)) if budgets else []
        finally:
            connections.close_all()
        stops: dict[str, _Stop] = {}
        for standing in self._standings:
            if standing.stops_traffic:
                stop = _Stop(wording.refusal(standing), start_of(month_after(month)))
                stops |= dict.fromkeys(standing.accounts, stop)
        self._stops = stops

    def _spent_in(self, month: date) -> dict[str, Totals]:
        try:
            self._spent = {month: spent_in(month)} if settings.DASHBOARD.dashboard else {}
        except Error as error:
            log.debug("What was spent could not be read, so the budgets go by the last figures: %s", error)
        return self._spent.get(month, {})
