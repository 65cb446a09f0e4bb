"""Django's PostgreSQL backend, with a pool whose timeout means that the database failed, not that the queue is long."""

import logging
import math
import time
from collections import Counter
from typing import Any

from django.db.backends.postgresql import base
from psycopg_pool import PoolTimeout

_returned: Counter[str] = Counter()
"""By alias, how many connections went back to the pool in working order."""
_REPEAT_S = 3600
_logged_at: dict[str, float] = {}


def _is_news(record: logging.LogRecord) -> bool:
    """While the server is away, each pool warns of every attempt to reach it."""
    if time.monotonic() - _logged_at.get(str(record.msg), -math.inf) < _REPEAT_S:
        return False
    _logged_at[str(record.msg)] = time.monotonic()
    return True


logging.getLogger("psycopg.pool").addFilter(_is_news)


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        while True:
            before = _returned[self.alias]
            try:
                return super().get_new_connection(conn_params)
            except PoolTimeout:
                if _returned[self.alias] == before:
                    raise

    def _close(self) -> None:
        if self.connection is not None and not self.connection.closed and not self.errors_occurred:
            _returned[self.alias] += 1
        super()._close()  # type: ignore[misc]
