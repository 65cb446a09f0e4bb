"""`context-guru replay`: what the proxy would have saved on the user's own history."""

import argparse
import gc
import json
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import msgspec

from bench.harness.replays import prepare_folder, write_replay
from bench.history.comparison import DEFAULT, ECONOMY, Newest, compared, every_agent_on, usually_compared
from bench.history.readers import MALFORMED, History
from bench.history.replay import Replay
from bench.history.report import Report, build_report
from bench.history.terminal import console, first_figures, print_report, progress_bar
from contextguru.agent_setup.locate import add_data_dir, data_dir
from contextguru.cli.flags import Parser
from contextguru.findings import keep, list_prices, new_replay
from contextguru.remembered import remembered
from proxy.cachemodel.config import STRATEGIES
from proxy.errors import BadOption, GuruError
from proxy.presets import PRESETS
from proxy.pricing import Prices


def add_paths(parser: Parser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="transcripts, corpus files, or folders of them; by default those of Claude Code and Codex",
    )


def main(arguments: list[str]) -> None:
    flags = _parser().parse_flags(arguments)
    if flags.out:
        prepare_folder(flags.out)
    prices, history, choices = list_prices(), History(flags.paths), remembered(data_dir(flags))
    named = compared(flags.preset or [], flags.cache_strategy or [])
    configs = named or usually_compared(choices.preset, choices.cache_strategy)
    shown = list(named) or [DEFAULT, ECONOMY]

    # A replay makes millions of small objects and next to no cycles.
    gc.set_threshold(100_000)
    newest = Newest(history)
    models = _models(flags.model, newest, prices)
    start = partial(new_replay, configs, prices, choices, models=models, cache_ttl=flags.client_cache)
    replay, interrupted = start(), False
    if not (newest.is_all or flags.json):
        newest.add_to(first := start())
        console(stderr=True).print(first_figures(build_report(first), shown), end="", soft_wrap=True)
    try:
        _replay_all(history, replay)
    except KeyboardInterrupt:
        interrupted = True
    report = build_report(replay, files=len(history.files), skipped=history.skipped, interrupted=interrupted)
    if flags.out and report.requests and not interrupted:
        write_replay(flags.out, replay.results(), configs)
    if report.requests and not (named or flags.model or flags.client_cache):
        _keep(report, flags)
    if flags.json:
        print(json.dumps(msgspec.to_builtins(report), indent=2))
    else:
        print_report(report, history, shown)
    if interrupted:
        sys.exit(130)


def _parser() -> Parser:
    parser = Parser(
        prog="context-guru replay",
        description="Prints what the default and `economy` would have saved on your past sessions, priced as the "
        "model that you use now. Nothing is sent anywhere. The result is kept for `insights`, `adapt` and the "
        "dashboard, unless an option changes what is compared.",
    )
    add_paths(parser)
    parser.add_argument(
        "--preset",
        action="append",
        choices=list(PRESETS),
        metavar="NAME",
        help="compare this instead; may be repeated. Steps that call a model are left out",
    )
    parser.add_argument(
        "--cache-strategy",
        action="append",
        choices=list(STRATEGIES),
        metavar="NAME",
        help="may be repeated; each is tried alone and with each preset",
    )
    parser.add_argument("--model", default="", help="price the history as this model; `recorded` keeps each request's")
    parser.add_argument(
        "--client-cache", choices=["5m", "1h"], default="", help="as if the agent had asked Anthropic for this lifetime"
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write a run for `context-guru ingest_bench`")
    add_data_dir(parser)
    return parser


def _models(named: str, newest: Newest, prices: Prices) -> Mapping[str, str]:
    if named == "recorded":
        return {}
    if named and not prices.rates(named):
        raise BadOption(f"--model {named!a} has no price; MODEL_PRICES can give one")
    return {**newest.models(prices), **(every_agent_on(named) if named else {})}


def _replay_all(history: History, replay: Replay) -> None:
    with progress_bar("Replaying", history) as progress:
        for conversation in history.conversations(progress):
            try:
                replay.add(conversation)
            except MALFORMED:
                history.skipped["unplayable_conversations"] += 1


def _keep(report: Report, flags: argparse.Namespace) -> None:
    try:
        keep(report, flags.paths, data_dir(flags), is_all=not report.interrupted)
    except (GuruError, OSError) as error:
        console(stderr=True).print(f"The result could not be kept: {error}", style="yellow", soft_wrap=True)
