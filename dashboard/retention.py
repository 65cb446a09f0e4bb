"""Keeps the database within its age and size, in transactions short enough that the writer hardly waits."""

import logging
import threading
import time
from collections.abc import Iterator
from typing import Literal

from django.db import connections, transaction
from django.db.models import Exists, Max, OuterRef, Q, QuerySet
from django.db.models.functions import Greatest

from dashboard.archive import archive
from dashboard.database import lasting_bytes, metrics_connection, shrink, stored_bytes, used_bytes
from dashboard.models import Request, RequestComponent, RequestContent, RequestModelCall, RunPattern, SubscriptionUsage
from dashboard.options import DashboardOptions
from dashboard.signals import pruned
from dashboard.totals.models import LIMITS, Removal
from proxy.clock import Clock
from proxy.request_priority import request_priority

log = logging.getLogger(__name__)

MIN_REST_S, MAX_REST_S = 2.0, 60.0
Limit = Literal["size", "quota", "disk"]
"""What can remove a request before its time."""
_WARN_EVERY_S = 3600


class Retention:
    def __init__(self, options: DashboardOptions, clock: Clock, *, batch: int = 200, pause_s: float = 0.05) -> None:
        self._options, self._clock, self._batch, self._pause_s = options, clock, batch, pause_s
        self._now = clock.never_ahead()
        self._warned_at: dict[Limit, float] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="dashboard-retention", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(10)

    def _run(self) -> None:
        while not self._stopping.is_set():
            started = time.monotonic()
            try:
                self.enforce()
            except Exception:
                log.exception("Old requests could not be pruned; will retry")
                self._stopping.wait(MAX_REST_S)
            connections.close_all()
            # A pass with nothing to do takes milliseconds. After a costly one there is a longer rest.
            self._stopping.wait(min(MIN_REST_S + 20 * (time.monotonic() - started), MAX_REST_S))

    def enforce(self) -> None:
        """One pass: by age; then by size, all captured text before any request."""
        if age_s := self._options.dashboard_retention:
            cutoff = int((self._now() - age_s) * 1000)
            if sum(self._prune(Request.objects.filter(ts__lt=cutoff), text_only=False)):
                self._drop_unused_patterns()
            SubscriptionUsage.objects.filter(ts__lt=cutoff).delete()
        if (limit := self._options.dashboard_max_bytes) and stored_bytes() > limit:
            # Years of totals must not crowd out every request.
            limit = max(limit, lasting_bytes() + limit // 2)
            self._fit(limit, Request.objects.filter(has_text()), text_only=True)
            if self._fit(limit, Request.objects.all(), text_only=False):
                self._drop_unused_patterns()
        for _ in shrink():
            if self._stopping.wait(self._pause_s):
                break

    def _fit(self, limit: int, rows: QuerySet[Request], *, text_only: bool) -> bool:
        """Prunes the oldest of `rows` while the database is too large, and says whether it had to."""
        if (used := used_bytes()) <= limit:
            return False
        # Weighing can be slow, so it waits until about half of the excess is gone.
        count = rows.count()
        due = count * (used - limit) / used / 2
        for deleted in self._prune(rows, text_only=text_only, limit="size"):
            count, due = count - deleted, due - deleted
            if due <= 0:
                if (used := used_bytes()) <= limit:
                    return True
                due = count * (used - limit) / used / 2
        if text_only and not self._stopping.is_set():
            pruned.send_robust(Request, before=int(self._clock.now() * 1000), text_only=True)
        return True

    def _prune(self, rows: QuerySet[Request], *, text_only: bool, limit: Limit | None = None) -> Iterator[int]:
        """Oldest first; yields how many went in each batch. It steps over what the archive holds back."""
        cold, rest = archive(), rows
        while batch := list(rest.order_by("ts", "id").values_list("ts", "id")[: self._batch]):
            last_ts, last_id = batch[-1]
            rest = rows.filter(Q(ts__gt=last_ts) | Q(id__gt=last_id), ts__gte=last_ts)
            doomed = Request.objects.filter(id__in=[row_id for _, row_id in batch])
            ids = list(cold.release(doomed, text_only=text_only).values_list("id", flat=True))
            request_priority.give()
            self._delete(ids, text_only=text_only, limit=limit)
            oldest_kept = rows.order_by("ts").values_list("ts", flat=True).first()
            pruned.send_robust(Request, before=min(last_ts + 1, oldest_kept or last_ts + 1), text_only=text_only)
            yield len(ids)
            if self._stopping.wait(self._pause_s):
                return

    def _delete(self, ids: list[int], *, text_only: bool, limit: Limit | None) -> None:
        """`limit` is what takes them before their time, if anything does."""
        now = self._clock.now()
        delete(ids, text_only=text_only, early=limit and (limit, int(now * 1000)))
        if limit and ids and not text_only and now - self._warned_at.get(limit, 0) >= _WARN_EVERY_S:
            self._warned_at[limit] = now
            log.warning("The oldest requests are being removed early, because %s. No total changes.", LIMITS[limit])

    def _drop_unused_patterns(self) -> None:
        unused = RunPattern.objects.exclude(Exists(RequestComponent.objects.filter(pattern=OuterRef("id"))))
        unused.delete()


def has_text() -> Q:
    texts = RequestContent.objects.values("request"), RequestModelCall.objects.filter(has_text=True).values("request")
    return Q(id__in=texts[0]) | Q(id__in=texts[1])


def delete(ids: list[int], *, text_only: bool, early: tuple[Limit, int] | None = None) -> None:
    """The totals stay. `early` is the limit that takes these before their time, and when."""
    with transaction.atomic(using=metrics_connection().alias):
        if text_only:
            RequestContent.objects.filter(request__in=ids).delete()
            RequestModelCall.objects.filter(request__in=ids).update(has_text=False, summary="", before="", after="")
            return
        rows, cause = (
            Request.objects.filter(id__in=ids),
            {"early_cause": early[0], "early_at": early[1]} if early else {},
        )
        for tenant_id, newest in rows.values_list("tenant_id").annotate(Max("ts")).order_by("tenant_id"):
            Removal.objects.get_or_create(tenant_id=tenant_id, defaults={"before": 0})
            Removal.objects.filter(tenant_id=tenant_id).update(before=Greatest("before", newest + 1), **cause)
        rows.only("id").delete()
