"""Runs components under their deadlines.

The work is a generator that yields each call of a component. One thread drives all of it, since every hand-over
between threads adds latency. If a call is late, that thread is abandoned, and another goes on with the generator.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, Generic, TypeVar

from msgspec import Struct

from proxy.components.base import Component, Declined
from proxy.pipeline.trace import StepTrace

log = logging.getLogger(__name__)
Result = TypeVar("Result")
_CHECK_EVERY = 0.1
_AT_ONCE, _THREADS = 64, 256
"""A request holds its thread while a component waits for a model. The rest are to replace abandoned ones."""
_DEADLINES_PER_REQUEST = 5
"""Some components compare each output with all before it, which adds up in a request of thousands."""


class Task(Struct, frozen=True):
    deadline: float
    call: Callable[[], object]


class Late(Exception):
    pass


Work = Generator[Task, Any, Result]


def attempt(component: Component, trace: StepTrace, call: Callable[[], Result]) -> Work[Result | Declined]:
    """A component that fails or is late loses this edit, and one that was late is not waited for again."""
    if trace.late or trace.seconds > _DEADLINES_PER_REQUEST * component.deadline:
        return Declined("deadline")
    trace.offered, started = True, time.perf_counter()
    answer = yield Task(component.deadline, call)
    trace.seconds += time.perf_counter() - started
    if not isinstance(answer, BaseException):
        result: Result = answer
        return result
    # An exception's text may quote the user's, so only its type is kept.
    trace.reverted, trace.late, trace.error = True, isinstance(answer, Late), type(answer).__name__
    log.warning("component %s lost an edit: %s", component.name, trace.error)
    return Declined("deadline" if trace.late else "error")


class _Driver(Generic[Result]):
    """One thread's turn at driving the work."""

    def __init__(self, work: Work[Result], answer: object, threads: ThreadPoolExecutor) -> None:
        self._work, self._answer, self._threads = work, answer, threads
        self._lock = threading.Lock()
        self._due: float | None = None
        self._abandoned = False
        self.outcome: Future[Result] = threads.submit(self._drive)

    def _drive(self) -> Result:
        while True:
            try:
                task = self._work.send(self._answer)
            except StopIteration as end:
                result: Result = end.value
                return result
            self._due = time.monotonic() + task.deadline
            try:
                self._answer = task.call()
            except Exception as error:
                self._answer = error
            with self._lock:
                if self._abandoned:
                    raise Late
                self._due = None

    def replaced_if_late(self) -> "_Driver[Result]":
        with self._lock:
            self._abandoned = self._due is not None and time.monotonic() > self._due
        return _Driver(self._work, Late(), self._threads) if self._abandoned else self


class Watchdog:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="pipeline")
        self._places = asyncio.Semaphore(_AT_ONCE)

    def run(self, work: Work[Result]) -> Result:
        driver = _Driver(work, None, self._threads)
        while wait([driver.outcome], _CHECK_EVERY).not_done:
            driver = driver.replaced_if_late()
        return driver.outcome.result()

    async def arun(self, work: Work[Result]) -> Result:
        async with self._places:
            driver = _Driver(work, None, self._threads)
            while not await _ends_soon(driver.outcome):
                driver = driver.replaced_if_late()
            return driver.outcome.result()


async def _ends_soon(outcome: Future[Any]) -> bool:
    """`asyncio.wait` would take two more turns of the loop, and leave an abandoned error to be logged."""
    loop, woken = asyncio.get_running_loop(), asyncio.Event()
    outcome.add_done_callback(lambda _: loop.is_closed() or loop.call_soon_threadsafe(woken.set))
    timer = loop.call_later(_CHECK_EVERY, woken.set)
    await woken.wait()
    timer.cancel()
    return outcome.done()
