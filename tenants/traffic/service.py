"""The hosted service's long-lived parts, started and stopped as one."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass

from django.conf import settings
from django.db import connections
from django.dispatch import Signal

from dashboard.signals import batch_written
from dashboard.toolfilter.store import edited
from proxy.relay.engine import Engine
from tenants.budgets.watch import BudgetWatch
from tenants.limits import counters
from tenants.services.audit import record_tool_filter
from tenants.signals import account_changed, audited
from tenants.traffic.admit import HostedAdmit
from tenants.traffic.allowance import Allowance
from tenants.traffic.directory import Directory
from tenants.traffic.tenancy import ends_holds
from tenants.traffic.totals import SpendCounter

log = logging.getLogger(__name__)

CHORES_EVERY_S = 2


@dataclass(frozen=True)
class Hosting:
    admit: HostedAdmit
    budgets: BudgetWatch

    def serving(self, engine: Engine) -> AbstractContextManager[None]:
        """Has the request path drop what it holds in memory for an account that no longer wants it held."""

        def follow(tenant: str, field: str, after: str, **_: object) -> None:
            if ends_holds(field, after):
                engine.release(tenant, forget=field in ("purge", "delete"))

        return _connected(account_changed, follow)


@contextmanager
def hosting() -> Iterator[Hosting]:
    """Enter it before the recorder, whose last batch must still be added to the totals."""
    options, totals = settings.HOSTED, SpendCounter()
    allowance = Allowance(counters, rpm=options.tenant_rpm, concurrent=options.tenant_concurrent)
    with ExitStack() as stack:
        budgets = stack.enter_context(closing(BudgetWatch()))
        # Before the first request, so that a restart lets nothing through.
        budgets.refresh()

        def may_ping(tenant: str) -> bool:
            return not budgets.why_stopped(tenant) and allowance.has_headroom(tenant)

        directory = stack.enter_context(closing(Directory(may_ping)))
        stack.enter_context(_connected(audited, budgets.refresh))
        stack.enter_context(_connected(audited, directory.catch_up))
        stack.enter_context(_connected(batch_written, totals.add))
        stack.enter_context(_connected(edited, record_tool_filter))
        # Each on its own thread: a database that hangs must not let the slots lapse.
        stack.enter_context(_repeating("accounts-chores", directory.catch_up, directory.tidy, totals.catch_up))
        stack.enter_context(_repeating("limits-chores", allowance.renew))
        stack.enter_context(_repeating("budgets-chores", budgets.refresh))
        stack.enter_context(_repeating("budgets-mail", budgets.send_mail))
        yield Hosting(HostedAdmit(directory, allowance), budgets)


@contextmanager
def _connected(signal: Signal, receiver: Callable[..., None]) -> Iterator[None]:
    signal.connect(receiver, weak=False)
    try:
        yield
    finally:
        signal.disconnect(receiver)


@contextmanager
def _repeating(name: str, *chores: Callable[[], None]) -> Iterator[None]:
    stopping = threading.Event()

    def run() -> None:
        while not stopping.wait(CHORES_EVERY_S):
            try:
                for chore in chores:
                    chore()
            except Exception:
                # What a chore works with may have been closed under it.
                if not stopping.is_set():
                    log.exception("%s failed; will retry", name)
            connections.close_all()

    threading.Thread(target=run, name=name, daemon=True).start()
    try:
        yield
    finally:
        stopping.set()
