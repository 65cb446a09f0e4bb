"""`context-guru report`: what was spent, from transcripts and stored requests together, with no server."""

import argparse
import csv
import gc
import json
import re
import sys
from contextlib import suppress
from datetime import date, timedelta
from typing import Any, get_args

from django.db import DatabaseError
from rich import box
from rich.table import Table

from bench.history.gathering import Gathered
from bench.history.spending import By, View, figures, name_columns, rows_of, total_of
from bench.history.terminal import console, dollars, nothing_found, printable
from contextguru.agent_setup.locate import add_data_dir
from contextguru.cli.flags import Parser
from contextguru.cli.stored import has_database, local_variables, open_database
from contextguru.options import from_environment
from dashboard.spreadsheets import as_text
from proxy.errors import GuruError
from proxy.options import ProxyOptions
from proxy.pricing import Prices

_COUNTS = {
    "requests": "Requests",
    "fresh_input": "Input",
    "cache_read": "Cache read",
    "cache_write": "Cache write",
    "output_tokens": "Output",
}


def main(arguments: list[str]) -> None:
    parser = Parser(
        prog="context-guru report",
        description="Prints what Claude Code and Codex used and cost, from their transcripts and from what the proxy "
        "stored, each request once. Days are those of this machine's time zone. It needs no proxy.",
    )
    parser.add_argument("view", nargs="?", choices=get_args(View), default="daily", help="default: daily")
    parser.add_argument("--since", type=_day, metavar="DATE", help="2026-03-14, 2026-03, or 7d for the last seven days")
    parser.add_argument("--by", choices=get_args(By), help="a row for each, within each day, month or session")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print the report as JSON")
    form.add_argument("--csv", action="store_true", help="print the rows as CSV")
    add_data_dir(parser)
    parser.add_argument("--dashboard-db", dest="DASHBOARD_DB", help="as for context-guru-proxy")
    flags = parser.parse_flags(arguments)
    variables = local_variables(flags)
    if has_stored := has_database(variables):
        open_database(variables)
    # Reading makes millions of small objects and next to no cycles.
    gc.set_threshold(100_000)
    report = Gathered(flags.view, flags.since, Prices.load(from_environment(ProxyOptions, variables).model_prices))
    try:
        report.gather(has_stored=has_stored)
    except DatabaseError as error:
        raise GuruError(f"cannot read the dashboard's database: {error}") from None

    names = name_columns(flags.view, flags.by)
    rows, total = rows_of(report.spending, flags.view, flags.by, report.repositories), total_of(report.spending)
    notes = list(report.notes())
    if flags.json:
        since = flags.since and flags.since.isoformat()
        document = {"view": flags.view, "by": flags.by, "since": since, "rows": rows, "total": total, "notes": notes}
        print(json.dumps(document, indent=2))
        return
    if flags.csv:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow([*names, *figures({})])
        writer.writerows([_cell(value) for value in row.values()] for row in rows)
    elif rows:
        _print_table(names, rows, total)
    else:
        notes.insert(0, f"No request since {flags.since}." if flags.since else nothing_found(report.history))
    for note in notes:
        console(stderr=flags.csv).print(note, style="dim", soft_wrap=True)


def _day(text: str) -> date:
    with suppress(ValueError, OverflowError):
        if days := re.fullmatch(r"([1-9]\d*)d", text):
            day = date.today() - timedelta(days=int(days[1]) - 1)
        else:
            day = date.fromisoformat(f"{text}-01" if re.fullmatch(r"\d{4}-\d\d", text) else text)
        if 1970 < day.year < 3000:
            return day
    raise argparse.ArgumentTypeError("write a day as 2026-03-14, a month as 2026-03, or the last days as 7d")


def _cell(value: object) -> object:
    """Half of a surrogate pair, which a transcript may hold, cannot be printed."""
    return as_text(value.encode(errors="replace").decode()) if isinstance(value, str) else value


def _print_table(names: list[str], rows: list[dict[str, Any]], total: dict[str, Any]) -> None:
    names = [name for name in names if name != "started"]
    money = {"cost_usd": "Cost"} | ({"saved_usd": "Saved"} if any(row["saved_usd"] for row in rows) else {})

    def cells(row: dict[str, Any]) -> list[str]:
        amounts = ("unknown" if row[name] is None else dollars(row[name]) for name in money)
        return [
            *(_label(name, row.get(name, "")) for name in names),
            *(_short(row[name]) for name in _COUNTS),
            *amounts,
        ]

    table = Table(*(name.capitalize() for name in names), box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in (_COUNTS | money).values():
        table.add_column(heading, justify="right")
    for row in rows:
        table.add_row(*cells(row))
    table.add_row(*cells(total | {names[0]: "Total"}), style="bold")
    # A narrow terminal may wrap the lines, but no figure is cut short.
    screen = console()
    screen.width = 1000
    screen.print(table)


def _label(name: str, text: str) -> str:
    return text[:16].replace("T", " ") if name == "ended" else printable(text)


def _short(count: int) -> str:
    return f"{count / 1e6:,.1f}M" if count >= 10_000_000 else f"{count:,}"
