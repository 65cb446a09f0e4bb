"""Lets a request that is on its way upstream have the interpreter to itself.

Threads share the interpreter evenly, so bookkeeping beside such a request doubles its latency. It can wait instead for
the time that the request spends with the provider. There is one interpreter a process, and so one of these.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
_PATIENCE_SECONDS = 0.4
_SENDING_SECONDS = 0.001
"""How long a request still needs the interpreter once it is ready."""
_REPLY_SECONDS = 0.002
_WORK_SECONDS, _NAP_SECONDS, _RECENT_SECONDS = 0.00015, 0.00001, 1.0
_LULL_SECONDS = 0.02


class _Work(threading.local):
    until: Callable[[], float] | None = None
    """When the bookkeeping that this thread is doing stops giving way. That may change while it runs."""
    woke_at = 0.0


class RequestPriority:
    def __init__(self) -> None:
        self._hurrying = 0
        self._cleared_at = self._busy_until = 0.0
        self._clear = threading.Condition(threading.Lock())
        self._work = _Work()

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
                    self._busy_until = self._cleared_at + _SENDING_SECONDS
                    self._clear.notify_all()

    def note_reply(self) -> None:
        """At its start and its end. The rest of a short one, or the agent's next request, is about to come."""
        self._busy_until = time.monotonic() + _REPLY_SECONDS

    @contextmanager
    def bookkeeping(self, *, until: Callable[[], float]) -> Iterator[None]:
        """Within it, this thread gives way at each `pause`."""
        self._work.until = until
        try:
            yield
        finally:
            self._work.until = None

    def pause(self) -> None:
        """Call it every few tenths of a millisecond. It does nothing on the request path, or in a command."""
        if until := self._work.until:
            self.give(until=until())

    def give(self, *, until: float | None = None) -> None:
        """Blocks while a request has it, but not past a time by `time.monotonic`."""
        until = until or time.monotonic() + _PATIENCE_SECONDS
        while True:
            is_patient = (now := time.monotonic()) < until
            if is_patient and self._hurrying:
                with self._clear:
                    self._clear.wait_for(lambda: not self._hurrying, until - now)
            elif is_patient and now < (busy_until := self._busy_until):
                time.sleep(busy_until - now)
            elif now - self._cleared_at < _RECENT_SECONDS and now - self._work.woke_at > _WORK_SECONDS:
                # A request that the kernel has queued behind this thread cannot say so, and would wait milliseconds.
                time.sleep(_NAP_SECONDS)
            else:
                return
            self._work.woke_at = time.monotonic()

    def giving(self, items: Iterable[Item]) -> Iterator[Item]:
        """For a long loop."""
        until = time.monotonic() + _PATIENCE_SECONDS
        for item in items:
            self.give(until=until)
            yield item

    def wait_for_lull(self, *, after: float, until: float, is_urgent: Callable[[], bool]) -> None:
        """Blocks while requests follow one another closely, from `after` on, but not past `until`.

        Their bookkeeping then comes in one run, which takes less time in all and gets in the way of fewer of them.
        """
        while (now := time.monotonic()) < until and not is_urgent():
            lull_at = (now if self._hurrying else max(after, self._cleared_at)) + _LULL_SECONDS
            if lull_at <= now:
                return
            time.sleep(min(lull_at, until) - now)


request_priority = RequestPriority()
