from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand

from contextguru.databases.backup import back_up, describe


class Command(BaseCommand):
    help = "Copies the accounts, the ledger, the metrics and the secret key. Options come from the environment."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("directory", type=Path, help="A new or empty directory.")

    def handle(self, directory: Path, **options: Any) -> str:
        return f"Backed up to {directory}: {describe(back_up(directory))}."
