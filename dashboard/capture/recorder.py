"""The queue between the request path and the database. It drops no request for want of room."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from django.conf import settings
from django.db import InterfaceError, InternalError, OperationalError, connections

from dashboard.capture.overflow import Overflow, figures
from dashboard.capture.recent import keeps_recent_edits
from dashboard.capture.rows import stable_key, trimmed
from dashboard.capture.writer import BATCH_SIZE, write
from dashboard.database import metrics_connection
from proxy.outcome import ModelCall, Outcome, TextChange
from proxy.request_priority import request_priority

log = logging.getLogger(__name__)

LINGER_S, BUSY_LINGER_S = 0.25, 0.5
"""A batch costs as much as five of its rows, so steady traffic is written in larger ones."""
_BUSY_AFTER_BATCHES = 4
_PATIENCE_S = 1.0
"""For how long a batch gives way to requests. Other writers wait for its transaction meanwhile."""
MAX_QUEUED_TEXT = 64 << 20
"""Characters of captured text that may wait. Beyond it a request keeps its figures and loses its text."""
_FILE_SIZE = 500
_DATABASE_AWAY = (OperationalError, InterfaceError, InternalError)
"""The last is what PostgreSQL answers while a failover has left it read-only."""


@dataclass
class CaptureCounters:
    captured: int = 0
    written: int = 0
    dropped: int = 0
    """The database can never store them."""
    errors: int = 0
    queued: int = 0
    set_aside: int = 0
    """They waited on disk, and so lost their text and inventory."""


class Recorder:
    """`record` is a sink for outcomes. Those past `capacity`, or unwritten at the stop, wait in `overflow`."""

    def __init__(
        self,
        capacity: int,
        *,
        write: Callable[[Sequence[Outcome]], object] = write,
        overflow: Overflow | None = None,
        retry_s: float = 1.0,
    ) -> None:
        self.capacity = capacity
        self._write, self._overflow, self._retry_s = write, overflow, retry_s
        self._queue: deque[Outcome] = deque()
        self._batch: list[Outcome] = []
        """Taken from the queue, and not yet written."""
        self._batch_file: Path | None = None
        """Holds the batch, if the stop did not wait for its write to end."""
        self._maybe_on_disk = False
        self._queued_text = self._batches_in_a_row = 0
        self._counters = CaptureCounters()
        self._changed = threading.Condition()
        self._stopping, self._stopped = threading.Event(), threading.Event()
        self._thread: threading.Thread | None = None

    @property
    def counters(self) -> CaptureCounters:
        with self._changed:
            return replace(self._counters, queued=len(self._queue) + len(self._batch))

    def record(self, outcome: Outcome) -> None:
        cap, has_room = settings.DASHBOARD.dashboard_content_cap, self._queued_text < MAX_QUEUED_TEXT
        outcome = trimmed(outcome, cap, text=has_room, for_memory=keeps_recent_edits())
        with self._changed:
            self._counters.captured += 1
            self._queue.append(outcome)
            self._queued_text += _text_size(outcome)
            self._changed.notify_all()

    def start(self) -> None:
        self._stopping.clear()
        self._stopped.clear()
        self._maybe_on_disk = self._overflow is not None
        self._thread = threading.Thread(target=self._run, name="dashboard-writer", daemon=True)
        self._thread.start()

    def flush(self, timeout: float = 30) -> bool:
        """Waits until nothing is queued, and says whether that happened in time."""
        with self._changed:
            return self._changed.wait_for(lambda: not (self._queue or self._batch or self._maybe_on_disk), timeout)

    def forget(self, tenant_id: str) -> None:
        """Removes a tenant's requests that wait, in memory or on disk. A batch that is being written goes on."""
        with self._changed:
            self._queued_text -= sum(_text_size(each) for each in self._queue if each.tenant_id == tenant_id)
            self._queue = deque(each for each in self._queue if each.tenant_id != tenant_id)
            self._changed.notify_all()
            if self._overflow:
                self._overflow.remove(tenant_id)

    def stop(self, timeout: float = 5) -> None:
        """Writes what is queued. What is left after `timeout` is set aside for the next start."""
        self._stopping.set()
        with self._changed:
            self._changed.notify_all()
        if self._thread:
            self._thread.join(timeout)
        with self._changed:
            self._stopped.set()
            self._set_aside(keep=0)
            if self._batch and self._overflow:
                self._batch_file = self._overflow.put(self._batch)
            if lost := len(self._queue) + (0 if self._batch_file else len(self._batch)):
                log.warning("%d requests could not be written to the dashboard before shutdown", lost)

    def _run(self) -> None:
        while self._take_batch():
            try:
                with request_priority.bookkeeping(until=partial(self._patient_until, time.monotonic())):
                    self._write_batch()
            except _DATABASE_AWAY as error:
                self._failed("The dashboard's database cannot be written; will retry: %s", error)
                metrics_connection().close()
                self._stopped.wait(self._retry_s)
            if len(self._queue) >= self.capacity + BATCH_SIZE:
                self._set_aside(keep=self.capacity)
        connections.close_all()

    def _patient_until(self, began: float) -> float:
        """A full batch means a backlog, which would grow if the writer went on waiting."""
        return began + _PATIENCE_S if len(self._batch) < BATCH_SIZE else -math.inf

    def _take_batch(self) -> bool:
        """False when the thread is to end."""
        self._batches_in_a_row += 1
        if not (self._batch or self._queue or self._stopping.is_set()):
            self._bring_back()
        idle_since = time.monotonic()
        with self._changed:
            self._changed.wait_for(lambda: self._batch or self._queue or self._stopping.is_set())
        if time.monotonic() - idle_since > LINGER_S * 2:
            self._batches_in_a_row = 0
        if not self._batch and len(self._queue) < BATCH_SIZE:
            self._stopping.wait(BUSY_LINGER_S if self._batches_in_a_row > _BUSY_AFTER_BATCHES else LINGER_S)
        with self._changed:
            if self._stopped.is_set():
                return False
            self._batch = self._batch or [self._queue.popleft() for _ in range(min(BATCH_SIZE, len(self._queue)))]
            # A purge may have emptied the queue meanwhile.
            return bool(self._batch) or not self._stopping.is_set()

    def _write_batch(self) -> None:
        if self._batch and self._stored(self._batch):
            self._settle(len(self._batch), written=True)
        # Something in it can never be stored: go one at a time, and give up details before money.
        while self._batch and not self._stopped.is_set():
            written = self._stored(self._batch[:1]) or self._stored([figures(self._batch[0])])
            if not written:
                self._failed("A request of kind %r could not be stored in the dashboard", self._batch[0].kind)
            self._settle(1, written=written)

    def _stored(self, outcomes: Sequence[Outcome]) -> bool:
        try:
            self._write(outcomes)
        except _DATABASE_AWAY:
            raise
        except Exception as error:
            # The error's own text may quote the row.
            log.warning("The dashboard's database refused a write: %s", type(error).__name__)
            return False
        return True

    def _settle(self, count: int, *, written: bool) -> None:
        with self._changed:
            self._queued_text -= sum(map(_text_size, self._batch[:count]))
            self._batch = self._batch[count:]
            if written:
                self._counters.written += count
            else:
                self._counters.dropped += count
            if self._batch_file and self._overflow:
                self._batch_file.unlink(missing_ok=True)
                self._batch_file = self._overflow.put(self._batch) if self._batch else None
            self._changed.notify_all()

    def _set_aside(self, *, keep: int) -> None:
        """Moves the queue's newest to disk. If that fails too, they stay in memory."""
        while self._overflow:
            with self._changed:
                newest = [self._queue.pop() for _ in range(min(_FILE_SIZE, len(self._queue) - keep))][::-1]
                if not newest:
                    return
                if not self._overflow.put(newest):
                    self._queue.extend(newest)
                    return
                self._maybe_on_disk = True
                self._counters.set_aside += len(newest)
                self._queued_text -= sum(map(_text_size, newest))

    def _bring_back(self) -> None:
        with self._changed:
            if self._overflow and self._maybe_on_disk and not self._stopped.is_set():
                self._queue.extend(found := self._overflow.take())
                self._maybe_on_disk = bool(found)
                self._changed.notify_all()

    def _failed(self, message: str, cause: object) -> None:
        with self._changed:
            self._counters.errors += 1
            errors = self._counters.errors
        # Only at powers of two, so that a full disk does not also fill the log.
        if errors.bit_count() == 1:
            log.warning(message, cause)


def _text_size(outcome: Outcome) -> int:
    texts: list[TextChange | ModelCall] = [*outcome.changes, *outcome.model_calls]
    return sum(len(each.before) + len(each.after) for each in texts)


@cache
def recorder() -> Recorder:
    """This process's recorder."""
    database, overflow = metrics_connection().settings_dict, None
    name = str(database["NAME"])
    if settings.DATA_DIR and not name.startswith("file:"):
        # Servers with different databases may share a data directory.
        overflow = Overflow(settings.DATA_DIR / "unwritten" / f"{abs(stable_key(database['HOST'], name)):x}")
    return Recorder(settings.DASHBOARD.dashboard_queue, overflow=overflow)
