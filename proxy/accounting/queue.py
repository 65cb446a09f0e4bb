"""The thread on which finished requests are accounted for and handed to the sinks."""

import logging
import math
import queue
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Self

from proxy.accounting.accountant import Accountant
from proxy.accounting.completed import Completed
from proxy.accounting.observer import Observer
from proxy.accounting.reported import late_call
from proxy.accounting.sampling import estimate_long_past
from proxy.ledger.store import LedgerStore
from proxy.outcome import ModelCall, Outcome, Sink
from proxy.pipeline.request import Prepared
from proxy.pricing import Prices
from proxy.request_priority import request_priority

log = logging.getLogger(__name__)
BEHIND_BYTES = 16 << 20
"""With this much waiting after a request, its tokens are not counted."""
MAX_OBSERVED = 256
"""Requests that may wait to be observed. Those beyond are dropped and counted."""
MAX_WAITING_BYTES = 32 << 20
"""Past this, as when a sink is stuck, a request is priced at once and only its outcome waits."""
_REPORT_OVERHEAD = 8 << 10
_LEAN_BYTES, _USUALLY_NEW = 1 << 20, 8
"""Behind this much, a request waits without its older parsed messages, which can weigh thrice its body."""
_RUSH_PER_SECOND, _RUSH_WAITING = 20, 2
"""Either number of requests makes a rush."""
_STOP_SECONDS = 2
_LONGEST_WAIT_SECONDS, _URGENT_BYTES = 0.15, BEHIND_BYTES // 2
"""For a lull in the traffic."""
_PATIENCE_SECONDS = 2
"""For how long a request's accounting gives way to others, while little is waiting."""
_Job = tuple[Callable[[], Outcome], int, float]
"""The work, the bytes that it holds, and when it came."""


class AccountingQueue:
    """Every request gets its cost. When the queue is behind, it skips the recount that finds the saving."""

    def __init__(self, prices: Prices, store: LedgerStore, sinks: Sequence[Sink]) -> None:
        self._counts: Counter[str] = Counter(dict.fromkeys(("bytes", "unaccounted", "unmeasured"), 0))
        self._observed: Counter[str] = Counter(dict.fromkeys(("queued", "processed", "dropped", "errors"), 0))
        self._lock = threading.Lock()
        self._accountant = Accountant(prices, store)
        self._observer = Observer(prices, self._accountant.scales)
        self._sinks = sinks
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._recount_until = math.inf
        self._arrivals = deque([-math.inf], _RUSH_PER_SECOND)
        self._thread = threading.Thread(target=self._work, name="accountant", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._recount_until = time.monotonic() + _STOP_SECONDS
        self._jobs.put(None)
        self._thread.join()

    def submit(self, completed: Completed) -> None:
        """Never blocks."""
        self._arrivals.append(time.monotonic())
        request = completed.prepared.request
        observe = request.caller.config.mode == "observe" and not request.bypassed
        if self._counts["bytes"] > MAX_WAITING_BYTES:
            self._note_unmeasured(observe, queued=False)
            if outcome := self._attempt(partial(self._accountant.cost_only, completed)):
                self.publish(outcome)
            return
        if observe:
            observe = self._jobs.qsize() < MAX_OBSERVED
            self._count(self._observed, queued=observe, dropped=not observe)
        if self._counts["bytes"] > _LEAN_BYTES and (conversation := completed.prepared.conversation):
            conversation.messages.forget_all_but(_USUALLY_NEW)
        size = len(request.body) + _REPORT_OVERHEAD
        self._count(self._counts, bytes=size)
        self._jobs.put((partial(self._account, completed, size, observe), size, time.monotonic()))

    def observe_queue(self) -> dict[str, int]:
        return {**self._observed, "pending": self._observed["queued"] - self._observed["processed"]}

    def counts(self) -> dict[str, int]:
        """The `bytes` that wait, and how many requests are `unmeasured` (no saving) or `unaccounted` (no row)."""
        return dict(self._counts)

    def book_late_call(self, prepared: Prepared, call: ModelCall) -> None:
        self.publish(late_call(prepared, call))

    def publish(self, outcome: Outcome) -> None:
        """For an outcome that was worked out elsewhere."""
        self._jobs.put((lambda: outcome, 0, time.monotonic()))

    def _account(self, completed: Completed, size: int, observe: bool) -> Outcome:
        at_a_compaction = _is_at_a_compaction(completed.prepared)
        behind = self._counts["bytes"] - size > BEHIND_BYTES and not at_a_compaction
        if not behind and time.monotonic() <= self._recount_until:
            try:
                if (shaped := completed.prepared.shaped) and self._in_a_rush() and not at_a_compaction:
                    estimate_long_past(shaped)
                outcome = self._accountant.outcome(completed)
            except Exception:
                log.exception("a request's saving could not be worked out, so none is claimed")
            else:
                return self._with_potential(outcome, completed) if observe else outcome
        self._note_unmeasured(observe, queued=observe)
        return self._accountant.without_recount(completed)

    def _in_a_rush(self) -> bool:
        return self._jobs.qsize() >= _RUSH_WAITING or time.monotonic() - self._arrivals[0] < 1

    def _note_unmeasured(self, observe: bool, *, queued: bool) -> None:
        self._count(self._counts, unmeasured=1)
        self._count(self._observed, queued=-queued, dropped=observe)

    def _with_potential(self, outcome: Outcome, completed: Completed) -> Outcome:
        try:
            outcome = replace(outcome, potential=self._observer.potential(completed))
        except Exception:
            log.exception("a request could not be observed")
            self._count(self._observed, errors=1)
        self._count(self._observed, processed=1)
        return outcome

    def _work(self) -> None:
        while job := self._next_job():
            account, size, came_at = job
            with request_priority.bookkeeping(until=partial(self._patient_until, came_at)):
                if outcome := self._attempt(account):
                    self._deliver(outcome)
            self._count(self._counts, bytes=-size)

    def _next_job(self) -> _Job | None:
        if not self._jobs.empty():
            return self._jobs.get()
        job, now = self._jobs.get(), time.monotonic()
        request_priority.wait_for_lull(after=now, until=now + _LONGEST_WAIT_SECONDS, is_urgent=self._is_urgent)
        return job

    def _patient_until(self, came_at: float) -> float:
        """Once it is urgent, its patience is over."""
        return -math.inf if self._is_urgent() else came_at + _PATIENCE_SECONDS

    def _is_urgent(self) -> bool:
        return self._counts["bytes"] > _URGENT_BYTES

    def _attempt(self, account: Callable[[], Outcome]) -> Outcome | None:
        try:
            return account()
        except Exception:
            log.exception("a request could not be accounted for")
            self._count(self._counts, unaccounted=1)
            return None

    def _count(self, counter: Counter[str], **changes: int) -> None:
        with self._lock:
            counter.update(changes)

    def _deliver(self, outcome: Outcome) -> None:
        for sink in self._sinks:
            request_priority.pause()
            try:
                sink(outcome)
            except Exception:
                log.exception("a sink failed")


def _is_at_a_compaction(prepared: Prepared) -> bool:
    """All of a thread's later savings depend on the sizes just before and after one."""
    return prepared.identity.compacting or bool(prepared.shaped and prepared.shaped.entry.record.rewritten)
