"""Gives each caller its account's past pauses, which are read off the request path."""

import asyncio
import logging
from dataclasses import replace

from cachetools import LRUCache
from django.db import Error, connections

from dashboard.cache.fallback import keeps_losing
from dashboard.models import Request
from proxy.cachemodel.gaps import NO_GAPS, REFRESH_SECONDS, REMEMBERED, GapLog, IdleGaps
from proxy.clock import Clock

log = logging.getLogger(__name__)


def idle_gaps(tenant: str, now: float) -> IdleGaps:
    answered = Request.objects.filter(tenant_id=tenant, kind="request", status__lt=300, ts__lt=now * 1000)
    columns = "session_key", "thread", "model", "one_shot", "waiting_for", "ts", "cache_read", "cache_write"
    newest = list(answered.order_by("-ts").values_list(*columns)[:REMEMBERED])
    gaps = GapLog()
    for session, thread, model, one_shot, wait, ts, read, written in reversed(newest):
        gaps.note(
            (session, thread, model), ts / 1000, read + written, attended=not (thread or one_shot), waiting_for=wait
        )
    return replace(gaps.before(now), losing=keeps_losing(tenant, now))


class PastPauses:
    """A request never waits: it gets what was last read."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._known: LRUCache[str, tuple[float, IdleGaps]] = LRUCache(1024)

    def of(self, tenant: str) -> IdleGaps:
        now = self._clock.now()
        read_at, gaps = self._known.get(tenant, (0.0, NO_GAPS))
        if now - read_at >= REFRESH_SECONDS:
            self._known[tenant] = now, gaps
            reading = asyncio.get_running_loop().run_in_executor(None, _read, tenant, now, gaps)
            reading.add_done_callback(lambda read: self._known.update({tenant: (now, read.result())}))
        return gaps


def _read(tenant: str, now: float, earlier: IdleGaps) -> IdleGaps:
    try:
        return idle_gaps(tenant, now)
    except Error as error:
        log.warning("past pauses could not be read: %s", error)
        return earlier
    finally:
        connections.close_all()
