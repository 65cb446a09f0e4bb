"""`context-guru adapt`: see, apply and revert a preset, a cache strategy or a tool filter."""

import json
from pathlib import Path

from contextguru.agent_setup.insights import TOPICS
from contextguru.agent_setup.locate import add_proxy_flags, data_dir
from contextguru.agent_setup.printing import usd
from contextguru.cli.flags import Parser
from contextguru.cli.stored import proxy_or_stored
from contextguru.json_files import Json
from contextguru.remembered import remembered
from proxy.errors import BadOption


def main(arguments: list[str]) -> None:
    parser = Parser(
        prog="context-guru adapt",
        description="Lists the options for the preset (compaction), the cache strategy or the tool filter, or applies "
        "one. It needs no restart, and is remembered.",
    )
    parser.add_argument("kind", choices=TOPICS)
    parser.add_argument("option", nargs="?", help="the one to apply; `revert` undoes the latest change")
    parser.add_argument("--replay", action="store_true", help="first price the options on your newest transcripts")
    add_proxy_flags(parser)
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    flags = parser.parse_flags(arguments)
    client = proxy_or_stored(flags)
    if flags.replay:
        if client.get("adapt")["hosted"]:
            raise BadOption("--replay keeps its findings for a local proxy; here, use `context-guru replay`")
        _replay(data_dir(flags))
    report = client.get(f"adapt/{flags.kind}")
    if flags.option:
        report = client.post(f"adapt/{flags.kind}/apply", option=flags.option, basis=report["basis"])
    if flags.json:
        print(json.dumps(report, indent=2))
        return
    current = report["current"] if isinstance(report["current"], str) else ", ".join(report["current"])
    print(f"{'Left out of new sessions' if flags.kind == 'tools' else 'In force'}: {current or 'nothing'}")
    if not flags.option:
        _print_options(report)
    if report["can_revert"]:
        print(f"To undo the latest change: context-guru adapt {flags.kind} revert")


def _replay(folder: Path) -> None:
    """In the folders of the last replay or import, while they are there."""
    # Slow to import.
    from contextguru.findings import replay_newest

    earlier = remembered(folder).findings
    paths = [path for path in map(Path, earlier.paths if earlier else ()) if path.exists()]
    if not replay_newest(paths, folder).results:
        raise BadOption("--replay found no transcript with a price; name their folder: `context-guru replay PATH`")


def _print_options(report: Json) -> None:
    width = max((len(option["option"]) for option in report["options"]), default=0)
    for option in report["options"]:
        saved = "" if option["saved_usd"] is None else usd(option["saved_usd"])
        print(f"  {option['option']:<{width}} {saved:>9}  {option['summary']}")
    if report["note"]:
        print(report["note"])
    for option in report["options"]:
        if option["option"] == report["recommended"]:
            print(f"Recommended: {option['command']}\n  {option['evidence']}")
    if report["locked"]:
        print(report["locked"])
