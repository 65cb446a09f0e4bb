"""The little that the dashboard has to ask of SQLite and of PostgreSQL in different words."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.apps import apps
from django.db import connections, router
from django.db.backends.base.base import BaseDatabaseWrapper

from dashboard.models import Request
from dashboard.totals.models import Counted, SessionDay, Total

_PAGES_PER_STEP = 250
_LASTING_ROW_BYTES = {Total: 1200, SessionDay: 200, Counted: 100}
"""With their indexes, and rounded up."""
_INDEX_STATISTICS = {
    "request_by_time": "1000000 1",
    "request_by_tenant": "1000000 200000 1",
    "request_by_session": "1000000 50 50 1",
    "request_by_session_key": "1000000 50 1",
    "request_eventful": "100000 20000 1",
    "request_in_experiment": "100000 30000 50 50 50 20 1",
}
"""For each index of a typical large history: its rows, then how many share each longer prefix of its columns."""


def metrics_connection() -> BaseDatabaseWrapper:
    return connections[router.db_for_write(Request)]


def guide_planner(using: str, **_: object) -> None:
    """Gives SQLite fixed statistics. With none it takes a tenant for ten rows, and real ones are slow to gather."""
    connection, table = metrics_connection(), Request._meta.db_table
    if using != connection.alias or connection.vendor != "sqlite":
        return
    with connection.cursor() as cursor:
        # This statement makes the table of statistics, and later reloads it.
        cursor.execute("ANALYZE sqlite_schema")
        cursor.execute("DELETE FROM sqlite_stat1 WHERE tbl = %s", [table])
        cursor.executemany(
            "INSERT INTO sqlite_stat1 VALUES (%s, %s, %s)", [(table, *each) for each in _INDEX_STATISTICS.items()]
        )
        cursor.execute("ANALYZE sqlite_schema")


@contextmanager
def snapshot(alias: str | None = None) -> Iterator[None]:
    """All reads inside see one moment, so that a report's parts agree. Unlike `atomic`, it takes no write lock."""
    connection = connections[alias] if alias else metrics_connection()
    if connection.in_atomic_block:
        yield
        return
    with connection.cursor() as cursor:
        cursor.execute("BEGIN" if connection.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ")
        try:
            yield
        finally:
            connection.rollback()


def lock_totals() -> None:
    """Until this transaction ends, no other changes the totals. SQLite has one writer anyway."""
    if (connection := metrics_connection()).vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(hashtext('context-guru totals'))")


def stored_bytes() -> int:
    """The size of the database, free space included."""
    if metrics_connection().vendor == "sqlite":
        return _number("PRAGMA page_count") * _number("PRAGMA page_size")
    return sum(_number("SELECT pg_total_relation_size(%s)", table) for table in _tables())


def used_bytes() -> int:
    """What falls as rows are deleted. PostgreSQL's files do not shrink, so there the rows themselves are weighed."""
    if metrics_connection().vendor == "sqlite":
        return stored_bytes() - _number("PRAGMA freelist_count") * _number("PRAGMA page_size")
    return sum(_number(f'SELECT sum(pg_column_size(t.*)) FROM "{table}" t') for table in _tables())


def lasting_bytes() -> int:
    """About how much of `used_bytes` retention can never remove. Not every build of SQLite can weigh a table."""
    return sum(model._default_manager.count() * size for model, size in _LASTING_ROW_BYTES.items())


def shrink() -> Iterator[None]:
    """Gives SQLite's free pages back to the disk, a few at each step."""
    connection = metrics_connection()
    if connection.vendor != "sqlite" or not (free := _number("PRAGMA freelist_count")):
        return
    for _ in range(0, free, _PAGES_PER_STEP):
        # `execute` would free only one page.
        connection.connection.executescript(f"PRAGMA incremental_vacuum({_PAGES_PER_STEP})")
        yield
    _number("PRAGMA wal_checkpoint(TRUNCATE)")


def _tables() -> list[str]:
    alias = metrics_connection().alias
    return [model._meta.db_table for model in apps.get_models() if router.db_for_write(model) == alias]


def _number(sql: str, *parameters: str) -> int:
    with metrics_connection().cursor() as cursor:
        cursor.execute(sql, parameters)
        return int(cursor.fetchone()[0] or 0)
