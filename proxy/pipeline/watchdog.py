"""Runs components under their deadlines.

The work is a generator that yields each call of a component. One thread drives it, so the usual request pays for one
hand-over. If a call is late, that thread is abandoned, and another goes on with the generator.
"""

import logging
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from proxy.components.base import Component, Declined
from proxy.pipeline.trace import StepTrace

log = logging.getLogger(__name__)
Result = TypeVar("Result")
_CHECK_EVERY = 0.1
_DEADLINES_PER_REQUEST = 5
"""Some components compare each output with all before it, which adds up in a request of thousands."""


@dataclass(frozen=True, slots=True)
class Task:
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


class _Driver:
    """One thread's turn at driving the work."""

    def __init__(self, work: Work[None], answer: object) -> None:
        self._work, self._answer = work, answer
        self._lock = threading.Lock()
        self._due: float | None = None
        self._abandoned = False

    def drive(self) -> None:
        while True:
            try:
                task = self._work.send(self._answer)
            except StopIteration:
                return
            self._due = time.monotonic() + task.deadline
            try:
                self._answer = task.call()
            except Exception as error:
                self._answer = error
            with self._lock:
                if self._abandoned:
                    return
                self._due = None

    def abandon_if_late(self) -> bool:
        with self._lock:
            self._abandoned = self._due is not None and time.monotonic() > self._due
            return self._abandoned


class Watchdog:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(256, thread_name_prefix="components")

    def run(self, work: Work[None]) -> None:
        driver = _Driver(work, None)
        driving = self._threads.submit(driver.drive)
        while True:
            try:
                return driving.result(_CHECK_EVERY)
            except TimeoutError:
                if driver.abandon_if_late():
                    driver = _Driver(work, Late())
                    driving = self._threads.submit(driver.drive)
