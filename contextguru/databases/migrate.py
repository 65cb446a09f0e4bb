"""Brings the databases up to date, so that there is no set-up step."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.core.management.sql import emit_post_migrate_signal
from django.db import DatabaseError, connections, transaction
from django.db.migrations import Migration
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.state import ProjectState

from contextguru.databases.router import alias_for
from contextguru.settings.deployment import SCHEMAS
from contextguru.storage import setup_lock
from proxy.errors import GuruError

if TYPE_CHECKING:
    from psycopg import Connection

log = logging.getLogger(__name__)


def migrate_all() -> None:
    with ready_to_migrate():
        for alias in connections:
            if alias != "metrics" or settings.DASHBOARD.dashboard:
                _migrate(alias)


@contextmanager
def ready_to_migrate() -> Iterator[None]:
    """Makes PostgreSQL's schemas. Servers that start together take turns."""
    if connections["default"].vendor != "postgresql":
        with setup_lock(settings.DATA_DIR) if settings.DATA_DIR else nullcontext():
            yield
        return
    with _postgresql() as connection:
        connection.execute("SELECT pg_advisory_lock(hashtext('context-guru migrations'))")
        # Even IF NOT EXISTS needs the right to create, which a role that was given its schemas may lack.
        for schema in SCHEMAS.values():
            if not _has_schema(connection, schema):
                connection.execute(f"CREATE SCHEMA {schema}")
        yield


def refuse_foreign_database() -> None:
    """A developer's shell often exports DATABASE_URL for their own application."""
    if connections["default"].vendor != "postgresql":
        return
    with _postgresql() as connection:
        tables = connection.execute("SELECT 1 FROM pg_stat_user_tables LIMIT 1").fetchone()
        if tables and not any(_has_schema(connection, schema) for schema in SCHEMAS.values()):
            raise GuruError(
                f"DATABASE_URL names {connection.info.dbname}, which holds only another program's tables. "
                "Unset it, or run `context-guru migrate` to share that database"
            )


def _has_schema(connection: "Connection", schema: str) -> bool:
    return connection.execute("SELECT to_regnamespace(%s)", [schema]).fetchone() != (None,)


@contextmanager
def _postgresql() -> Iterator["Connection"]:
    """Past the pool, which would report any fault as its own timeout."""
    import psycopg

    try:
        with psycopg.connect(**connections["default"].get_connection_params(), autocommit=True) as connection:
            yield connection
    except psycopg.Error as error:
        raise GuruError(f"cannot use the database at DATABASE_URL: {_one_line(error)}") from None


class _Executor(MigrationExecutor):
    def apply_migration(self, state: ProjectState, migration: Migration, *more: Any, **named: Any) -> ProjectState:
        """Django may record a migration after its commit. A crash between the two would fail every later start."""
        whole = transaction.atomic(self.connection.alias) if migration.atomic else nullcontext()
        with self.connection.constraint_checks_disabled(), whole:
            if self.connection.vendor == "postgresql" and migration.atomic:
                # The ledger's limit is for requests. A migration must outwait a backup or a vacuum.
                self.connection.cursor().execute("SET LOCAL lock_timeout = 0")
            return super().apply_migration(state, migration, *more, **named)


def _migrate(alias: str) -> None:
    connection = connections[alias]
    try:
        _apply_missing(_Executor(connection), alias)
    except DatabaseError as error:
        fault = f"cannot use the database {connection.settings_dict['NAME']}: {_one_line(error)}"
        if alias != "ledger":
            raise GuruError(fault) from None
        # Agents can work without a ledger, but not without the proxy.
        log.warning("%s. Nothing is edited until it is restored or deleted.", fault)
    finally:
        connection.close()


def _apply_missing(executor: MigrationExecutor, alias: str) -> None:
    """What `migrate` does, in a third of the time: it would build every app's models for every database."""
    leaves = executor.loader.graph.leaf_nodes()
    missing = [migration for migration, _ in executor.migration_plan(leaves)]
    if any(alias_for(migration.app_label) == alias for migration in missing):
        executor.migrate([leaf for leaf in leaves if alias_for(leaf[0]) == alias])
        emit_post_migrate_signal(verbosity=0, interactive=False, db=alias)
    for migration in missing:
        if alias_for(migration.app_label) != alias:
            executor.record_migration(migration)  # type: ignore[call-arg, arg-type]  # The stubs describe Django 6.


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())
