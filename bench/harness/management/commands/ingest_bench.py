from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from bench.harness.ingest import ingest


class Command(BaseCommand):
    help = "Reads benchmark runs into the Benchmarks tab. A run that is already there is replaced."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="a run, or a folder of runs")

    def handle(self, *, folders: list[Path], **options: Any) -> None:
        done = ingest(folders)
        for cause in done.skipped:
            self.stderr.write(f"Skipped {cause}")
        if not done.runs:
            raise CommandError("nothing was ingested, and earlier runs are as they were")
        self.stdout.write(f"Runs ingested: {done.runs:,}. Task rows: {done.tasks:,}.")
