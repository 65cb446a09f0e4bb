"""`python -m contextguru.databases.upgrade_backup OLD NEW`, in an empty data directory: rewrites an earlier backup.

Its rows are loaded into the tables that they came from, and then go through the migrations, as they would in place.
"""

import sys
from pathlib import Path
from typing import Any

from django.apps.registry import Apps
from django.db import connections, transaction
from django.db.migrations.executor import MigrationExecutor

from contextguru.cli.errors import one_line_errors
from contextguru.startup import set_up


def _make_earlier_tables(alias: str, migrations: list[tuple[str, str]]) -> Apps:
    earlier = MigrationExecutor(connections[alias]).migrate(migrations).apps
    # A dump names an account by its address, and a migration's models lack the method that finds it.
    accounts: Any = earlier.get_model("tenants.Tenant")._default_manager
    accounts.get_by_natural_key = lambda email: accounts.get(email=email)
    return earlier


def main(old: Path, new: Path) -> None:
    set_up()
    from contextguru.databases import backup
    from contextguru.databases.migrate import migrate_all

    manifest = backup.read_manifest(old)
    with backup.reporting("restore"):
        for alias, expected in manifest.rows.items():
            tables = _make_earlier_tables(alias, manifest.migrations)
            with transaction.atomic(using=alias):
                backup.load_whole(old, alias, expected, tables)
    migrate_all()
    backup.back_up(new)


if __name__ == "__main__":
    with one_line_errors("context-guru"):
        main(*map(Path, sys.argv[1:]))
