"""One thread for the accounts database. Callers wait for as long as the database answers, however long the queue is."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, OperationalError, connection, connections

Result = TypeVar("Result")

PATIENCE_S = 5
"""How long the database may take over one statement."""
_CHECK_EVERY_S = 0.1


class DatabaseThread:
    """`result` and `aresult` raise Django's `Error` if the database fails or hangs."""

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._asked_at: float | None = None
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="accounts", initializer=_leave_the_pool)

    def submit(self, work: Callable[[], Result]) -> Future[Result]:
        self._refuse_if_hung()
        return self._thread.submit(self._run, work)

    def result(self, job: Future[Result]) -> Result:
        while not wait([job], _CHECK_EVERY_S).done:
            self._refuse_if_hung()
        return job.result()

    async def aresult(self, job: Future[Result]) -> Result:
        """A caller who leaves does not cancel the job, which others may share."""
        waiting = asyncio.wrap_future(job)
        waiting.add_done_callback(lambda done: done.exception())
        while not (await asyncio.wait([waiting], timeout=_CHECK_EVERY_S))[0]:
            self._refuse_if_hung()
        return waiting.result()

    def close(self) -> None:
        self._thread.submit(connections.close_all)
        self._thread.shutdown(wait=False)

    def _refuse_if_hung(self) -> None:
        if (asked_at := self._asked_at) is not None and self._now() - asked_at > PATIENCE_S:
            raise OperationalError(f"no answer for {PATIENCE_S} seconds")

    def _run(self, work: Callable[[], Result]) -> Result:
        try:
            with self._asking():
                connection.close_if_health_check_failed()
                connection.ensure_connection()
            with connection.execute_wrapper(self._execute):
                return work()
        finally:
            connection.close_if_unusable_or_obsolete()

    def _execute(self, execute: Callable[..., Any], *statement: Any) -> Any:
        with self._asking():
            return execute(*statement)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        self._asked_at = self._now()
        try:
            yield
        finally:
            self._asked_at = None


def _leave_the_pool() -> None:
    """A few slow pages can hold all of the pool's connections, so this thread keeps one of its own."""
    own = connections[DEFAULT_DB_ALIAS] = connections[DEFAULT_DB_ALIAS].copy()
    if own.settings_dict["OPTIONS"].pop("pool", None):
        own.settings_dict["CONN_MAX_AGE"] = None
