"""`context-guru replay`: what each preset would have saved on the user's own history."""

import gc
import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path

import msgspec

from bench.history.readers import MALFORMED, History
from bench.history.replay import Replayed, replay
from bench.history.report import build_report
from bench.history.terminal import print_report, progress_bar
from bench.simulator.clients.base import BrokenReply
from contextguru.cli.flags import Parser
from contextguru.options import from_environment
from proxy.config import Config
from proxy.options import ProxyOptions
from proxy.presets import PRESETS
from proxy.pricing import Prices

COMPARED = ("safe", "conservative", "codesafe", "economy")
"""Every preset that changes something and calls no model."""


def add_paths(parser: Parser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="transcripts, corpus files, or folders of them; by default those of Claude Code and Codex",
    )


def main(arguments: list[str]) -> None:
    parser = Parser(
        prog="context-guru replay",
        description="Runs past sessions through the proxy to a simulated provider, and prints what each preset would "
        "have saved. Nothing is sent anywhere, and nothing is written.",
    )
    add_paths(parser)
    parser.add_argument(
        "--preset",
        action="append",
        choices=list(PRESETS),
        metavar="NAME",
        help=f"may be repeated; default: {', '.join(COMPARED)}. Steps that call a model are left out",
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    flags = parser.parse_flags(arguments)
    configs = {name: Config(preset=name) for name in flags.preset or COMPARED}
    prices = Prices.load(from_environment(ProxyOptions, os.environ).model_prices)
    history = History(flags.paths)

    # A replay makes millions of small objects and next to no cycles.
    gc.set_threshold(100_000)
    replays: list[Replayed] = []
    interrupted = False
    try:
        _replay_all(history, configs, prices, replays)
    except KeyboardInterrupt:
        interrupted = True
    report = build_report(replays, configs, files=len(history.files), skipped=history.skipped, interrupted=interrupted)
    if flags.json:
        print(json.dumps(msgspec.to_builtins(report), indent=2))
    else:
        print_report(report, history)
    if interrupted:
        sys.exit(130)


def _replay_all(history: History, configs: Mapping[str, Config], prices: Prices, replays: list[Replayed]) -> None:
    with progress_bar("Replaying", history) as progress:
        for conversation in history.conversations(progress):
            try:
                replays.append(replay(conversation, configs, prices))
            except (BrokenReply, *MALFORMED):
                history.skipped["unplayable_conversations"] += 1
