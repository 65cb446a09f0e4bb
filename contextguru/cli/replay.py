"""`context-guru replay`: what each preset would have saved on the user's own history."""

import gc
import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path

import msgspec

from bench.harness.replays import prepare_folder, write_replay
from bench.history.readers import MALFORMED, History
from bench.history.replay import Replayed, replay
from bench.history.report import build_report
from bench.history.terminal import print_report, progress_bar
from bench.simulator.clients.base import BrokenReply
from contextguru.cli.flags import Parser
from contextguru.options import from_environment
from proxy.cachemodel.config import STRATEGIES, CacheConfig
from proxy.cachemodel.gaps import GapLog
from proxy.config import Config
from proxy.options import ProxyOptions
from proxy.presets import PRESETS
from proxy.pricing import Prices

COMPARED = ("safe", "conservative", "codesafe", "economy")
"""Every preset that changes something and calls no model."""
COMPARED_STRATEGIES = ("off+auto", "off+1-hour-always", "off+adaptive", "conservative+adaptive", "economy+adaptive")


def compared(presets: list[str], strategies: list[str]) -> dict[str, Config]:
    """By `PRESET` or `PRESET+STRATEGY`."""
    pairs = [f"{preset}+{strategy}" for preset in ("off", *presets) for strategy in strategies]
    parts = {name: name.partition("+") for name in [*presets, *pairs] or [*COMPARED, *COMPARED_STRATEGIES]}
    return {
        name: Config(preset=preset, cache=CacheConfig(strategy=strategy or "none"))
        for name, (preset, _, strategy) in parts.items()
    }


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
        description="Runs past sessions through the proxy to a simulated provider, and prints what each preset and "
        "cache strategy would have saved. Nothing is sent anywhere, and nothing is written without --out.",
    )
    add_paths(parser)
    parser.add_argument(
        "--preset",
        action="append",
        choices=list(PRESETS),
        metavar="NAME",
        help=f"may be repeated; default: {', '.join(COMPARED)}. Steps that call a model are left out",
    )
    parser.add_argument(
        "--cache-strategy",
        action="append",
        choices=list(STRATEGIES),
        metavar="NAME",
        help="may be repeated; each is tried alone and with each preset",
    )
    parser.add_argument(
        "--client-cache", choices=["5m", "1h"], default="", help="as if the agent had asked Anthropic for this lifetime"
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write a run for `context-guru ingest_bench`")
    flags = parser.parse_flags(arguments)
    if flags.out:
        prepare_folder(flags.out)
    configs = compared(flags.preset or [], flags.cache_strategy or [])
    prices = Prices.load(from_environment(ProxyOptions, os.environ).model_prices)
    history = History(flags.paths)

    # A replay makes millions of small objects and next to no cycles.
    gc.set_threshold(100_000)
    replays: list[Replayed] = []
    interrupted = False
    try:
        _replay_all(history, configs, prices, replays, flags.client_cache)
    except KeyboardInterrupt:
        interrupted = True
    report = build_report(replays, configs, files=len(history.files), skipped=history.skipped, interrupted=interrupted)
    if flags.out and replays and not interrupted:
        write_replay(flags.out, replays, configs)
    if flags.json:
        print(json.dumps(msgspec.to_builtins(report), indent=2))
    else:
        print_report(report, history)
    if interrupted:
        sys.exit(130)


def _replay_all(
    history: History, configs: Mapping[str, Config], prices: Prices, replays: list[Replayed], cache_ttl: str
) -> None:
    gaps = {name: GapLog() for name in configs}
    with progress_bar("Replaying", history) as progress:
        for conversation in history.conversations(progress):
            try:
                replays.append(replay(conversation, configs, prices, gaps=gaps, cache_ttl=cache_ttl))
            except (BrokenReply, *MALFORMED):
                history.skipped["unplayable_conversations"] += 1
