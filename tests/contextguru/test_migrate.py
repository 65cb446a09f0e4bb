import pytest
from django.db import connections
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.db.migrations.executor import MigrationExecutor

from contextguru.databases import migrate


class Crash(BaseException):
    pass


def crash_on_recording(execute, sql, *more):
    if sql.startswith('INSERT INTO "django_migrations"'):
        raise Crash
    return execute(sql, *more)


def test_a_start_that_ends_between_a_migration_and_its_record_does_not_spoil_the_next(tmp_path, django_db_blocker):
    usual = connections["ledger"]
    file = {"NAME": tmp_path / "ledger.db", "OPTIONS": {}}
    connections["ledger"] = ledger = DatabaseWrapper(usual.settings_dict | file, "ledger")
    try:
        with django_db_blocker.unblock():
            with ledger.execute_wrapper(crash_on_recording), pytest.raises(Crash):
                migrate._migrate("ledger")
            migrate._migrate("ledger")
            executor = MigrationExecutor(ledger)
            assert executor.migration_plan(executor.loader.graph.leaf_nodes()) == []
    finally:
        ledger.close()
        connections["ledger"] = usual
