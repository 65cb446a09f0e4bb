"""Brings the databases up to date, so that there is no set-up step."""

from contextlib import nullcontext

from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connections
from django.db.migrations.executor import MigrationExecutor

from contextguru.settings.storage import setup_lock
from proxy.errors import GuruError


def migrate_all() -> None:
    with setup_lock(settings.DATA_DIR) if settings.DATA_DIR else nullcontext():
        for alias in connections:
            if alias != "metrics" or settings.DASHBOARD.dashboard:
                _migrate(alias)


def _migrate(alias: str) -> None:
    connection = connections[alias]
    try:
        # The command renders every model's state even when it has nothing to do.
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", database=alias, interactive=False, verbosity=0)
    except DatabaseError as error:
        cause = " ".join(str(error).split())
        raise GuruError(f"cannot use the database {connection.settings_dict['NAME']}: {cause}") from None
    finally:
        connection.close()
