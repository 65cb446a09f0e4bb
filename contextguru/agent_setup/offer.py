"""On first use: what a replay of the user's own newest sessions finds best."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from contextguru.agent_setup.printing import plural, say, usd
from contextguru.options import from_environment
from dashboard.adapt.store import Estimate, Findings
from proxy.options import ProxyOptions

_REPLAY_SECONDS = 10
_REPLAY_BYTES = 8 << 20


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def offer(findings: Findings, current: dict[str, str]) -> dict[str, str]:
    """Returns the variables that the user chose: `current` for a no, and none if nobody was asked."""
    if not findings.best:
        return {}
    preset, _, strategy = findings.best.partition("+")
    best, found = {"PRESET": preset, "CACHE_STRATEGY": strategy or "none"}, findings.results[findings.best]
    if best == current:
        return {}
    flags = f"--preset {preset} --cache-strategy {best['CACHE_STRATEGY']}"
    say(
        f"On {plural(findings.sessions, 'recent session')} of yours, {flags} would have saved the most: "
        f"{usd(found.saved_usd)} ({found.saved_pct:.1f}%), by simulation."
    )
    if not can_ask():
        say("To take that, give those flags once. They are remembered.")
        return {}
    say(f"`context-guru presets {preset}` says what it may lose.{' Pings cost a little each.' * bool(strategy)}")
    print("Use that from now on? [y/N] ", end="", file=sys.stderr, flush=True)
    return best if sys.stdin.readline().strip().lower() in ("y", "yes") else current


def replay_newest() -> Findings:
    """Bounded in size and time, because someone is waiting. Ctrl-C keeps what was found so far."""
    # Slow to import, and needed once.
    from bench.history.readers import MALFORMED, History
    from bench.history.replay import replay
    from bench.history.report import build_report
    from bench.simulator.clients.base import BrokenReply
    from contextguru.cli.replay import compared
    from proxy.cachemodel.gaps import GapLog
    from proxy.pricing import Prices

    if not (files := _newest({path: stat.st_size for path, stat in History().files.items()})):
        return Findings()
    say("Replaying your newest sessions, to find what suits them. Nothing is sent anywhere; Ctrl-C skips it.")
    configs, prices = compared([], []), Prices.load(from_environment(ProxyOptions, os.environ).model_prices)
    gaps, replays, deadline = {name: GapLog() for name in configs}, [], time.monotonic() + _REPLAY_SECONDS
    with suppress(KeyboardInterrupt):
        for conversation in History(files).conversations():
            with suppress(BrokenReply, *MALFORMED):
                replays.append(replay(conversation, configs, prices, gaps=gaps))
            if time.monotonic() > deadline:
                break
    report = build_report(replays, configs, files=len(files), skipped={}, interrupted=False)
    results = {
        name: Estimate(saved_usd=each.saved_usd, saved_pct=each.saved_pct) for name, each in report.results.items()
    }
    return Findings(sessions=report.sessions, results=results if replays else {}, best=report.best)


def _newest(sizes: dict[Path, int]) -> list[Path]:
    """`sizes` has the oldest first."""
    chosen, room = [], _REPLAY_BYTES
    for path, size in reversed(sizes.items()):
        if size <= room:
            chosen.append(path)
            room -= size
    return chosen
