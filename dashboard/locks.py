"""Lets one worker at a time remove or move what the dashboard stores, on however many machines they run."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from django.db import Error
from filelock import FileLock, Timeout

from dashboard.database import metrics_connection

_POLL_S = 0.1


@contextmanager
def housekeeping_turn(*, wait_s: float = 0) -> Iterator[bool]:
    """Yields whether the turn is ours. A worker that dies gives it up."""
    take, give_up = _file_lock() if metrics_connection().vendor == "sqlite" else _advisory_lock()
    deadline = time.monotonic() + wait_s
    while not (ours := take()) and time.monotonic() < deadline:
        time.sleep(_POLL_S)
    try:
        yield ours
    finally:
        if ours:
            give_up()


def _file_lock() -> tuple[Callable[[], bool], Callable[[], None]]:
    name = str(metrics_connection().settings_dict["NAME"])
    if name.startswith("file:"):
        # In memory, and so this process's alone.
        return lambda: True, lambda: None
    lock = FileLock(f"{name}.lock", mode=0o600)

    def take() -> bool:
        with suppress(Timeout):
            lock.acquire(blocking=False)
        return lock.is_locked

    return take, lock.release


def _advisory_lock() -> tuple[Callable[[], bool], Callable[[], None]]:
    def call(function: str) -> bool:
        with metrics_connection().cursor() as cursor:
            cursor.execute(f"SELECT {function}(hashtext('context-guru housekeeping'))")
            return bool(cursor.fetchone()[0])

    def give_up() -> None:
        # A connection that has broken holds no lock.
        with suppress(Error):
            call("pg_advisory_unlock")

    return lambda: call("pg_try_advisory_lock"), give_up
