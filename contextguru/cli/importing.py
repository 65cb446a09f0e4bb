"""`context-guru import`: the user's past sessions, on the dashboard."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from django.conf import settings
from django.db import DatabaseError

from bench.history.own_totals import TotalsCheck
from bench.history.readers import MALFORMED, History
from bench.history.terminal import compared, console, counted, dollars, nothing_found, progress_bar, remarks
from contextguru.agent_setup.locate import add_data_dir
from contextguru.agent_setup.registry import SERVICE_VARIABLES
from contextguru.cli.flags import Parser
from contextguru.cli.replay import add_paths
from contextguru.cli.stored import local_variables, open_database
from contextguru.findings import replay_newest
from proxy.errors import GuruError

if TYPE_CHECKING:
    from bench.history.importer import Imported


def main(arguments: list[str]) -> None:
    parser = Parser(
        prog="context-guru import",
        description="Puts past sessions on the dashboard: their cost, idle gaps and cache misses, and none of their "
        "text. A request that is already there is not added again.",
    )
    add_paths(parser)
    add_data_dir(parser)
    for flag in ("--dashboard-db", "--dashboard-retention", "--dashboard-max-bytes"):
        parser.add_argument(flag, dest=flag[2:].upper().replace("-", "_"), help="as for context-guru-proxy")
    parser.add_argument(
        "--postgresql", action="store_true", help="write to the database at DATABASE_URL, not to the data directory"
    )
    flags = parser.parse_flags(arguments)
    history, variables = History(flags.paths), local_variables(flags)
    if flags.postgresql:
        if not os.environ.get("DATABASE_URL"):
            raise GuruError("--postgresql needs DATABASE_URL")
        variables |= {name: os.environ[name] for name in SERVICE_VARIABLES if name in os.environ}
    elif os.environ.get("DATABASE_URL"):
        console(stderr=True).print("DATABASE_URL is not used. If it is context-guru's, give --postgresql.", style="dim")
    open_database(variables)

    check = TotalsCheck(settings.PRICES)
    try:
        totals = _import(history, check)
    except DatabaseError as error:
        raise GuruError(f"cannot write to the dashboard's database: {error}; run this again to add the rest") from None
    except KeyboardInterrupt:
        sys.exit("Stopped. Run this again to add the rest.")

    screen = console()
    screen.print(*_summary(totals, history), sep="\n", soft_wrap=True)
    skipped = {**history.skipped, "requests_without_usage": totals.without_usage}
    for remark in remarks(skipped, totals.unpriced, history.first_broken_line):
        screen.print(remark, style="dim")
    for comparison in check.compare(history.own_totals):
        screen.print(compared(comparison), style="yellow" if comparison.differing else "dim")
    for warning in _retention_warnings(totals):
        console(stderr=True).print(f"Warning: {warning}", style="yellow", soft_wrap=True)
    # The dashboard's suggestions come from this.
    with suppress(KeyboardInterrupt):
        replay_newest(flags.paths, Path(variables["DATA_DIR"]))


def _import(history: History, check: TotalsCheck) -> "Imported":
    from bench.history.importer import Importer

    retention = settings.DASHBOARD.dashboard_retention
    importer = Importer(settings.PRICES, kept_since=time.time() - retention if retention else 0)
    with progress_bar("Importing", history) as progress:
        for conversation in history.conversations(progress):
            try:
                importer.add(conversation)
                check.add(conversation)
            except MALFORMED:
                history.skipped["unplayable_conversations"] += 1
    return importer.totals


def _summary(totals: "Imported", history: History) -> Iterator[str]:
    if not totals.added + totals.already_imported + totals.already_proxied + totals.without_usage:
        yield nothing_found(history)
        return
    yield f"Imported {counted(totals.added, 'request')}, which cost {dollars(totals.usd)} at list prices."
    if totals.already_imported or totals.already_proxied:
        yield f"Already there: {totals.already_imported:,} imported before, {totals.already_proxied:,} proxied."
    yield "To see them, run `context-guru dashboard`. `context-guru insights` says where money could be saved."


def _retention_warnings(totals: "Imported") -> Iterator[str]:
    from dashboard.database import stored_bytes

    options = settings.DASHBOARD
    if totals.past_retention:
        yield (
            f"the dashboard keeps {options.dashboard_retention / 86400:g} days, so the proxy will remove "
            f"{counted(totals.past_retention, 'imported request')}. Their cost stays in the totals. "
            "To keep them, run it with --dashboard-retention 0."
        )
    if 0 < options.dashboard_max_bytes < stored_bytes():
        yield (
            "the database is over its size limit, so the proxy will remove the oldest requests. "
            "To keep them, run it with --dashboard-max-bytes 0."
        )
