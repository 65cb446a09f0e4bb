from argparse import ArgumentParser
from typing import Any

from django.core.management.commands import migrate
from django.db import connections

from contextguru.databases.migrate import ready_to_migrate


class Command(migrate.Command):
    help = "Updates the schema of all three databases, or of the one that --database names. A server does so at start."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)  # type: ignore[arg-type]
        parser.set_defaults(database=None)

    def get_check_kwargs(self, options: dict[str, Any]) -> dict[Any, Any]:
        """No database is asked before `ready_to_migrate`, which says plainly why one cannot be reached."""
        return {}

    def handle(self, *args: Any, database: str | None, **options: Any) -> None:
        with ready_to_migrate():
            for alias in [database] if database else connections:
                super().handle(*args, database=alias, **options)
