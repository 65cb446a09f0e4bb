"""The thread on which finished requests are accounted for and handed to the sinks."""

import logging
import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Self

from proxy.accounting.accountant import Accountant, Report, late_call
from proxy.accounting.observer import Observer
from proxy.outcome import ModelCall, Outcome, Sink
from proxy.pipeline.request import Prepared
from proxy.pricing import Prices
from proxy.right_of_way import right_of_way

log = logging.getLogger(__name__)
_MAX_WAITING = 4096
_MAX_WAITING_BYTES = 512 << 20
_NEXT_REQUEST_SECONDS = 0.008
"""An agent whose tools are quick is back by then."""


class Desk:
    """`submit` never blocks: past the limits, a request is dropped and counted."""

    def __init__(self, prices: Prices, sinks: Sequence[Sink]) -> None:
        self.dropped = 0
        self._observed: Counter[str] = Counter(dict.fromkeys(("queued", "processed", "dropped", "errors"), 0))
        self._accountant = Accountant(prices)
        self._observer = Observer(prices, self._accountant)
        self._sinks = sinks
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Outcome], int] | None] = queue.SimpleQueue()
        self._bytes_in = self._bytes_out = 0
        self._thread = threading.Thread(target=self._work, name="accountant", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._jobs.put(None)
        self._thread.join()

    def submit(self, report: Report) -> None:
        request = report.exchange.prepared.request
        waiting, config = self._jobs.qsize(), request.caller.config
        if waiting >= _MAX_WAITING or self._bytes_in - self._bytes_out > _MAX_WAITING_BYTES:
            self.dropped += 1
            return
        observe = config.mode == "observe" and not request.bypassed
        if observe:
            observe = waiting < config.observe.max_queue
            self._observed["queued" if observe else "dropped"] += 1
        self._bytes_in += len(request.body)
        self._jobs.put((partial(self._account, report, observe, time.monotonic()), len(request.body)))

    def observe_queue(self) -> dict[str, int]:
        return {**self._observed, "pending": self._observed["queued"] - self._observed["processed"]}

    def backlog(self) -> dict[str, int]:
        return {"bytes": self._bytes_in - self._bytes_out}

    def book_late_call(self, prepared: Prepared, call: ModelCall) -> None:
        self._jobs.put((partial(late_call, prepared, call), 0))

    def publish(self, outcome: Outcome) -> None:
        """For an outcome that was worked out elsewhere."""
        self._jobs.put((lambda: outcome, 0))

    def _account(self, report: Report, observe: bool, answered_at: float) -> Outcome:
        right_of_way.let_next_pass(after=answered_at, until=answered_at + _NEXT_REQUEST_SECONDS)
        right_of_way.give(since=answered_at)
        try:
            outcome = self._accountant.outcome(report)
        except Exception:
            log.exception("a request's saving could not be worked out, so none is claimed")
            outcome = self._accountant.outcome(report, savings=False)
        if not observe:
            return outcome
        try:
            outcome = replace(outcome, potential=self._observer.potential(report))
        except Exception:
            log.exception("a request could not be observed")
            self._observed["errors"] += 1
        self._observed["processed"] += 1
        return outcome

    def _work(self) -> None:
        while job := self._jobs.get():
            try:
                outcome = job[0]()
            except Exception:
                log.exception("a request could not be accounted for")
                self.dropped += 1
            else:
                self._deliver(outcome)
            self._bytes_out += job[1]

    def _deliver(self, outcome: Outcome) -> None:
        for sink in self._sinks:
            try:
                sink(outcome)
            except Exception:
                log.exception("a sink failed")
