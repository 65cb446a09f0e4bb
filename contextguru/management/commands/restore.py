from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand

from contextguru.databases.backup import describe, restore


class Command(BaseCommand):
    help = "Loads a backup into empty databases, SQLite or PostgreSQL. Options come from the environment."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("directory", type=Path, help="What `backup` wrote.")

    def handle(self, directory: Path, **options: Any) -> str:
        return f"Restored {describe(restore(directory))}."
