"""Edits the stored lists, and keeps a copy in memory so that admitting a request asks no database."""

import asyncio
import logging
import threading
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from django.db import Error, connections
from django.db.models import Count, Max
from django.dispatch import Signal

from dashboard.toolfilter.models import Exclusion

log = logging.getLogger(__name__)

POLL_S = 2.0

edited = Signal()
"""After a list changed. Gives `tenant`, `remove_as` and `excluded`."""


class Mirror:
    """Every tenant's list, as last read."""

    def __init__(self) -> None:
        self.lists: dict[str, tuple[str, ...]] = {}
        self._version: object = None
        self._reading = threading.Lock()

    def refresh(self) -> None:
        with self._reading:
            # Ids are never reused, so every change moves one of these two.
            version = Exclusion.objects.aggregate(Count("id"), Max("id"))
            if version != self._version:
                lists = defaultdict(list)
                for tenant, remove_as in Exclusion.objects.order_by("id").values_list("tenant_id", "remove_as"):
                    lists[tenant].append(remove_as)
                self.lists, self._version = {tenant: tuple(names) for tenant, names in lists.items()}, version

    def follow(self, ready: threading.Event, stopping: threading.Event) -> None:
        """Sees what other processes change. While the database is away, the last lists hold."""
        failing = False
        while not stopping.is_set():
            try:
                self.refresh()
                failing = False
            except Error as error:
                if not failing:
                    log.warning("The tool filter's lists cannot be read; will retry: %s", error)
                failing = True
            finally:
                connections.close_all()
                ready.set()
            stopping.wait(POLL_S)


mirror = Mirror()


def listed(tenant: str) -> list[str]:
    return list(Exclusion.objects.filter(tenant_id=tenant).order_by("id").values_list("remove_as", flat=True))


def exclude(tenant: str, remove_as: str) -> None:
    if Exclusion.objects.get_or_create(tenant_id=tenant, remove_as=remove_as)[1]:
        _changed(tenant, remove_as, excluded=True)


def include(tenant: str, remove_as: str) -> None:
    if Exclusion.objects.filter(tenant_id=tenant, remove_as=remove_as).delete()[0]:
        _changed(tenant, remove_as, excluded=False)


def _changed(tenant: str, remove_as: str, *, excluded: bool) -> None:
    mirror.refresh()
    edited.send_robust(Exclusion, tenant=tenant, remove_as=remove_as, excluded=excluded)


@asynccontextmanager
async def mirroring() -> AsyncIterator[None]:
    ready, stopping = threading.Event(), threading.Event()
    threading.Thread(target=mirror.follow, args=(ready, stopping), name="toolfilter", daemon=True).start()
    try:
        await asyncio.to_thread(ready.wait)
        yield
    finally:
        stopping.set()
