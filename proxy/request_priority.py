"""Lets a request that is on its way upstream have the interpreter to itself.

Threads share the interpreter evenly, so bookkeeping beside such a request doubles its latency. It can wait instead for
the time that the request spends with the provider. There is one interpreter a process, and so one of these.
"""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
_PATIENCE_SECONDS = 0.2
_SENDING_SECONDS = 0.002
"""How long a request still needs the interpreter once it is ready."""


class RequestPriority:
    def __init__(self) -> None:
        self._hurrying = 0
        self._cleared_at = 0.0
        self._clear = threading.Condition(threading.Lock())

    @contextmanager
    def taken(self) -> Iterator[None]:
        with self._clear:
            self._hurrying += 1
        try:
            yield
        finally:
            with self._clear:
                self._hurrying -= 1
                if not self._hurrying:
                    self._cleared_at = time.monotonic()
                    self._clear.notify_all()

    def give(self, *, since: float | None = None) -> None:
        """Blocks while a request has it, unless the work has waited too long `since` a time by `time.monotonic`."""
        until = (since or time.monotonic()) + _PATIENCE_SECONDS
        while (now := time.monotonic()) < until:
            if self._hurrying:
                with self._clear:
                    self._clear.wait_for(lambda: not self._hurrying, until - now)
            elif now < (sent_at := self._cleared_at + _SENDING_SECONDS):
                time.sleep(sent_at - now)
            else:
                return

    def giving(self, items: Iterable[Item]) -> Iterator[Item]:
        """For a long loop."""
        since = time.monotonic()
        for item in items:
            self.give(since=since)
            yield item

    def let_next_pass(self, *, after: float, until: float) -> None:
        """Blocks until a request has passed since `after`, but not past `until`."""
        with self._clear:
            self._clear.wait_for(lambda: self._cleared_at > after, until - time.monotonic())


request_priority = RequestPriority()
