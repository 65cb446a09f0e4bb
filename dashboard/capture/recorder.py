"""The bounded queue between the request path and the database."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from django.conf import settings
from django.db import InterfaceError, OperationalError, connections

from dashboard.capture.rows import trimmed
from dashboard.capture.writer import BATCH_SIZE, write
from dashboard.database import metrics_connection
from proxy.outcome import Change, ModelCall, Outcome

log = logging.getLogger(__name__)

LINGER_S = 0.25
MAX_QUEUED_TEXT = 64 << 20
"""Characters of captured text that may wait. Beyond it a request keeps its figures and loses its text."""


@dataclass
class Counters:
    """captured = written + dropped + queued."""

    captured: int = 0
    written: int = 0
    dropped: int = 0
    errors: int = 0
    queued: int = 0


class Recorder:
    """`record` is a sink for outcomes. While the database is away they wait, as far as the queue holds them."""

    def __init__(
        self, capacity: int, *, write: Callable[[Sequence[Outcome]], object] = write, retry_s: float = 1.0
    ) -> None:
        self.capacity = capacity
        self._write, self._retry_s = write, retry_s
        self._queue: deque[Outcome] = deque()
        self._queued_text = 0
        self._counters = Counters()
        self._changed = threading.Condition()
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    @property
    def counters(self) -> Counters:
        with self._changed:
            return replace(self._counters, queued=len(self._queue))

    def record(self, outcome: Outcome) -> None:
        outcome = trimmed(outcome, settings.DASHBOARD.dashboard_content_cap, text=self._queued_text < MAX_QUEUED_TEXT)
        with self._changed:
            self._counters.captured += 1
            if len(self._queue) >= self.capacity:
                self._counters.dropped += 1
                return
            self._queue.append(outcome)
            self._queued_text += _text_size(outcome)
            self._changed.notify_all()

    def start(self) -> None:
        self._stopping.clear()
        self._thread = threading.Thread(target=self._run, name="dashboard-writer", daemon=True)
        self._thread.start()

    def flush(self, timeout: float = 30) -> bool:
        """Waits until nothing is queued, and says whether that happened in time."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._queue, timeout)

    def stop(self, timeout: float = 30) -> None:
        """Writes what is queued, then ends the thread."""
        self._stopping.set()
        with self._changed:
            self._changed.notify_all()
        if self._thread:
            self._thread.join(timeout)
        if self._queue:
            log.warning("%d requests could not be written to the dashboard before shutdown", len(self._queue))

    def _run(self) -> None:
        suspects = 0
        while batch := self._next_batch(1 if suspects else BATCH_SIZE):
            suspects = max(suspects - 1, 0)
            try:
                self._write(batch)
            except (OperationalError, InterfaceError) as error:
                self._failed("The dashboard's database cannot be written; will retry: %s", error)
                metrics_connection().close()
                if self._stopping.is_set():
                    break
                self._stopping.wait(self._retry_s)
            except Exception as error:
                if len(batch) > 1:
                    # Something in this batch can never be stored: go one at a time, so that only it is lost.
                    suspects = len(batch)
                    continue
                # The error's own text may quote the row.
                self._failed("A request could not be stored in the dashboard: %s", type(error).__name__)
                self._settle(1, written=False)
            else:
                self._settle(len(batch), written=True)
        connections.close_all()

    def _next_batch(self, size: int) -> list[Outcome]:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._stopping.is_set())
        if len(self._queue) < size:
            self._stopping.wait(LINGER_S)
        with self._changed:
            return [self._queue[index] for index in range(min(size, len(self._queue)))]

    def _settle(self, count: int, *, written: bool) -> None:
        with self._changed:
            self._queued_text -= sum(_text_size(self._queue.popleft()) for _ in range(count))
            if written:
                self._counters.written += count
            else:
                self._counters.dropped += count
            self._changed.notify_all()

    def _failed(self, message: str, cause: object) -> None:
        with self._changed:
            self._counters.errors += 1
            errors = self._counters.errors
        # Only at powers of two, so that a full disk does not also fill the log.
        if errors.bit_count() == 1:
            log.warning(message, cause)


def _text_size(outcome: Outcome) -> int:
    texts: list[Change | ModelCall] = [*outcome.changes, *outcome.model_calls]
    return sum(len(each.before) + len(each.after) for each in texts)


@cache
def recorder() -> Recorder:
    """This process's recorder."""
    return Recorder(settings.DASHBOARD.dashboard_queue)
