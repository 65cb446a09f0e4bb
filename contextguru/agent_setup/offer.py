"""Offers what a replay of the user's own sessions found best, until they take it or turn it down."""

import sys
import time
from pathlib import Path

from contextguru.agent_setup.printing import say, usd
from contextguru.remembered import remembered
from dashboard.adapt.store import Findings

_WORTH_ASKING_PCT = 1
_ENOUGH_SESSIONS = 10


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def offer(data_dir: Path, current: dict[str, str]) -> dict[str, str]:
    """Returns the variables that the user chose. With nobody to ask, it is said once, and asked later at a terminal."""
    choices = remembered(data_dir)
    if choices.preset or choices.cache_strategy or (choices.findings and not can_ask()):
        return {}
    findings = choices.findings if choices.findings and _will_do(choices.findings) else _replayed(data_dir)
    now = findings.of(current["PRESET"], current["CACHE_STRATEGY"])
    if not (findings.best and now) or findings.results[findings.best].saved_pct - now.saved_pct < _WORTH_ASKING_PCT:
        return {}
    found, (preset, _, strategy) = findings.results[findings.best], findings.best.partition("+")
    best = {"PRESET": preset, "CACHE_STRATEGY": strategy or "none"}
    changes = {name: value for name, value in best.items() if value != current[name]}
    flags = " ".join(f"--{name.lower().replace('_', '-')} {value}" for name, value in changes.items())
    say(
        f"On {findings.source}, {flags} would have saved {found.saved_pct:.1f}%, where the default saves "
        f"{now.saved_pct:.1f}%. That is {usd(found.saved_usd - now.saved_usd)} more, by simulation."
    )
    if not can_ask():
        say(f"To take that, give {flags} once. It is remembered.")
        return {}
    if "PRESET" in changes:
        say(f"`context-guru presets {preset}` says what it may lose.")
    print("Use that from now on? [y]es, [n]o and do not ask again, Enter for not now: ", end="", file=sys.stderr)
    sys.stderr.flush()
    answer = sys.stdin.readline().strip().lower()
    return changes if answer in ("y", "yes") else {"PRESET": current["PRESET"]} if answer in ("n", "no") else {}


def _will_do(findings: Findings) -> bool:
    """A short history is looked at again each day, as it grows."""
    return findings.is_current and (findings.sessions >= _ENOUGH_SESSIONS or time.time() - findings.at < 86400)


def _replayed(data_dir: Path) -> Findings:
    # Slow to import, and seldom needed.
    from bench.history.readers import History

    if not History().files:
        return Findings()
    say("Replaying your newest sessions, to find what suits them. Nothing is sent anywhere; Ctrl-C skips it.")
    try:
        from contextguru.findings import replay_newest

        return replay_newest([], data_dir)
    except KeyboardInterrupt:
        return Findings()
