"""Keeps what a replay found. The first offer, `insights`, `adapt` and the Overview all read that one result."""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from bench.history.comparison import Newest, usually_compared
from bench.history.readers import History
from bench.history.replay import Replay
from bench.history.report import Report, build_report
from contextguru.agent_setup.claude_settings import Layers, settings_files
from contextguru.options import from_environment
from contextguru.remembered import Choices, remembered, remembering
from dashboard.adapt.store import Estimate, Findings
from proxy.config import Config
from proxy.options import ProxyOptions
from proxy.pricing import Prices


def list_prices() -> Prices:
    return Prices.load(from_environment(ProxyOptions, os.environ).model_prices)


def new_replay(
    configs: Mapping[str, Config], prices: Prices, choices: Choices, *, models: Mapping[str, str], cache_ttl: str = ""
) -> Replay:
    """It claims nothing that the user's own settings rule out."""
    return Replay(
        configs,
        prices,
        models=models,
        cache_ttl=cache_ttl,
        own_window=bool(Layers(settings_files()).own_compaction()),
        declined_pings=choices.subscription_pings is False,
    )


def keep(report: Report, paths: Sequence[Path], data_dir: Path, *, is_all: bool) -> Findings:
    """Returns the findings that now stand. A look at part of a history never replaces a fuller one."""
    found = Findings(
        at=time.time(),
        sessions=report.sessions,
        models=sorted(set(report.models.values())),
        paths=[str(path.absolute()) for path in paths],
        results={
            name: Estimate(saved_usd=each.saved_usd, saved_pct=each.saved_pct)
            for name, each in report.results.items()
            if each.baseline_usd
        },
        best=report.best,
    )
    data_dir.expanduser().mkdir(mode=0o700, parents=True, exist_ok=True)
    with remembering(data_dir) as choices:
        earlier = choices.findings
        if earlier and earlier.is_current and (not found.results or (not is_all and earlier.sessions > found.sessions)):
            return earlier
        choices.findings = found
    return found


def replay_newest(paths: Sequence[Path], data_dir: Path) -> Findings:
    """Takes a few seconds at most, because someone is waiting."""
    choices, prices, newest = remembered(data_dir), list_prices(), Newest(History(paths))
    configs = usually_compared(choices.preset, choices.cache_strategy)
    replay = new_replay(configs, prices, choices, models=newest.models(prices))
    newest.add_to(replay)
    return keep(build_report(replay), paths, data_dir, is_all=newest.is_all)
