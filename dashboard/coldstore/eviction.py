"""Retention, with the limits that take whole sessions: quotas, idleness and a full disk. One worker at a time."""

import logging
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from django.conf import settings
from django.db.models import Count, F, Max, Q, QuerySet
from django.utils.module_loading import import_string

from dashboard.coldstore.options import ColdOptions
from dashboard.coldstore.store import ColdStore, is_down
from dashboard.database import metrics_connection, shrink, used_bytes
from dashboard.filters import Selection
from dashboard.locks import housekeeping_turn
from dashboard.models import Request
from dashboard.options import DashboardOptions
from dashboard.reports.measures import Query
from dashboard.retention import Limit, Retention, has_text
from dashboard.totals.figures import KEPT
from dashboard.totals.reading import TotalsSource
from proxy.clock import Clock

log = logging.getLogger(__name__)

RETRY_S = 60
_DISK_MARGIN = 0.05

_CALLS = Query({"requests": KEPT.traffic["requests"]}, {"other_calls": KEPT.eventful["other_calls"]})
_HOSTED_QUOTA = 1_000_000
"""Ninety days of an account that sends five times the usual 2,000 requests a day."""


def disk_usage() -> tuple[int, int] | None:
    """Bytes used and bytes in all, as `df` counts them. None unless the metrics are in a file on this machine."""
    connection = metrics_connection()
    if connection.vendor != "sqlite" or not (path := Path(connection.settings_dict["NAME"])).is_absolute():
        return None
    disk = shutil.disk_usage(path.parent)
    return disk.used, disk.used + disk.free


class Eviction(Retention):
    def __init__(self, options: DashboardOptions, cold: ColdOptions, clock: Clock, *, pause_s: float = 0.05) -> None:
        super().__init__(options, clock, pause_s=pause_s)
        self._cold, self._store = cold, ColdStore()
        self._probed_at = self._moved_at = float("-inf")

    def enforce(self) -> None:
        with housekeeping_turn() as ours:
            if ours:
                self._move_idle_sessions()
                self._enforce_quotas()
                super().enforce()
                self._relieve_disk()

    def _move_idle_sessions(self) -> None:
        now, interval = self._clock.now(), self._cold.archive_interval
        if not self._store.remote:
            return
        if now - self._probed_at >= (min(interval, RETRY_S) if is_down() else interval):
            self._probed_at = now
            self._store.probe()
        if now - self._moved_at < interval or is_down():
            return
        self._moved_at = now
        # Whole sessions first, so that none is uploaded twice.
        for idle_s, text_only in ((self._cold.archive_session_after, False), (self._cold.archive_content_after, True)):
            if idle_s:
                self._move(idle_since=int((now - idle_s) * 1000), text_only=text_only)

    def _move(self, *, idle_since: int, text_only: bool) -> None:
        wanted = Request.objects.filter(has_text() if text_only else Q(), ts__lt=idle_since)
        active = Request.objects.filter(ts__gte=idle_since).values("session_key")
        for key, _ in _oldest_sessions(wanted.exclude(session_key__in=active))[: self._cold.archive_batch]:
            if is_down() or self._stopping.is_set():
                return
            self._evict(wanted.filter(session_key=key), text_only=text_only)

    def _enforce_quotas(self) -> None:
        own: Mapping[str, int] = import_string(settings.DASHBOARD_QUOTAS)() if settings.DASHBOARD_QUOTAS else {}
        if (usual := self._cold.dashboard_max_rows_per_tenant) is None:
            usual = _HOSTED_QUOTA if settings.DASHBOARD_QUOTAS else 0
        if not (own or usual):
            return
        # Counting a company's rows is slow, and an account cannot have more than it ever sent.
        for tenant, sent in TotalsSource(Selection(tenant=None), by="tenant_id").by(_CALLS, F("tenant_id")).items():
            rows = Request.objects.filter(tenant_id=tenant)
            if 0 < (quota := own.get(tenant) or usual) < sum(sent.values()) and (excess := rows.count() - quota) > 0:
                self._evict_oldest(rows, excess)

    def _evict_oldest(self, rows: QuerySet[Request], excess: int) -> None:
        sessions = list(_oldest_sessions(rows))
        for key, _ in sessions:
            if excess <= 0 or self._stopping.is_set() or (self._store.remote and is_down()):
                return
            # A session that is over the quota by itself keeps its newest requests.
            excess -= self._evict(
                rows.filter(session_key=key), most=excess if key == sessions[-1][0] else None, limit="quota"
            )

    def _relieve_disk(self) -> None:
        cold = self._cold
        if cold.dashboard_disk_high < 0 or not (disk := disk_usage()) or disk[0] < cold.dashboard_disk_high * disk[1]:
            return
        if (size := used_bytes()) <= cold.dashboard_min_keep_bytes:
            return
        target = size - (disk[0] - (cold.dashboard_disk_high - _DISK_MARGIN) * disk[1])
        row_bytes, evicted = size / max(1, Request.objects.count()), 0
        for key, count in _oldest_sessions(Request.objects.all()):
            size = used_bytes()
            if size <= target or size - count * row_bytes < cold.dashboard_min_keep_bytes or self._stopping.is_set():
                break
            evicted += self._evict(
                Request.objects.filter(session_key=key), anyway=not cold.archive_required, limit="disk"
            )
        if evicted:
            log.warning(
                "The disk is %.0f%% full: the oldest %d requests were evicted", 100 * disk[0] / disk[1], evicted
            )
        for _ in shrink():
            if self._stopping.wait(self._pause_s):
                break

    def _evict(
        self,
        rows: QuerySet[Request],
        *,
        text_only: bool = False,
        most: int | None = None,
        anyway: bool = False,
        limit: Limit | None = None,
    ) -> int:
        """Of one session, oldest first. `anyway` takes even what could not be uploaded. Returns how many went."""
        gone = 0
        for ids in self._batches(list(rows.order_by("ts", "id").values_list("id", flat=True)[:most])):
            released = self._store.release(Request.objects.filter(id__in=ids), text_only=text_only)
            if not (doomed := ids if anyway else list(released.values_list("id", flat=True))):
                break
            self._delete(doomed, text_only=text_only, limit=limit)
            gone += len(doomed)
        return gone

    def _batches(self, ids: list[int]) -> Iterator[list[int]]:
        for start in range(0, len(ids), self._batch):
            yield ids[start : start + self._batch]
            if self._stopping.wait(self._pause_s):
                return


def _oldest_sessions(rows: QuerySet[Request]) -> "QuerySet[Request, tuple[int, int]]":
    """The key of each and its number of rows, by its latest request."""
    grouped = rows.values("session_key").annotate(last=Max("ts"), count=Count("*"))
    return grouped.order_by("last", "session_key").values_list("session_key", "count")
