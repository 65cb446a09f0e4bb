"""Earlier compaction: which window an agent is started with, and what the user is told of it."""

import argparse
import random
import re
from dataclasses import dataclass, field
from pathlib import Path

from contextguru.agent_setup.client import ProxyClient
from contextguru.cli.flags import Parser
from proxy.cachemodel.compaction import CODEX_WINDOW, LARGEST_WINDOW, SMALLEST_WINDOW, USUAL_WINDOW
from proxy.errors import BadOption
from proxy.pipeline.experiments import ARM_HEADER

FLAG = "--compact-window"
_LARGEST = {"claude": LARGEST_WINDOW, "codex": CODEX_WINDOW}


@dataclass(frozen=True)
class Window:
    tokens: int = 0
    """0 leaves the agent's compaction as it is."""
    notes: list[str] = field(default_factory=list)
    holdout: float = 0.0


def add_window_flag(parser: Parser) -> None:
    parser.add_argument(
        FLAG,
        type=_parsed,
        metavar="auto|off|TOKENS",
        help="have the agent compact long threads earlier; default: auto for Claude Code under economy, else off",
    )


def _parsed(text: str) -> str:
    if text in ("auto", "off") or (re.fullmatch("[0-9]{6,7}", text) and SMALLEST_WINDOW <= int(text) <= LARGEST_WINDOW):
        return text
    raise argparse.ArgumentTypeError(f"write auto, off, or a number from {SMALLEST_WINDOW} to {LARGEST_WINDOW}")


def check_window(asked: str | None, agent: str) -> None:
    """Before anything is started or changed."""
    if asked in (None, "off"):
        return
    if agent not in _LARGEST:
        raise BadOption(f"{FLAG}: only claude and codex can be given a window")
    if asked and asked.isdigit() and int(asked) > _LARGEST[agent]:
        raise BadOption(f"{FLAG}: {agent} takes a window from {SMALLEST_WINDOW} to {_LARGEST[agent]}")


def choose_window(asked: str | None, client: ProxyClient, agent: str, own_choice: str) -> Window:
    """`own_choice` names the setting with which the user has already said when the agent compacts."""
    if asked == "off" or agent not in _LARGEST:
        return Window()
    choice = client.get("compact-window", project=Path.cwd().name)
    if not (asked or choice["is_on"]):
        return Window()
    if own_choice:
        return Window(notes=[f"Compaction is left as you set it, with {own_choice}."])
    if agent == "codex" and not asked:
        offer = f"Codex can compact earlier too, with {FLAG} auto. That costs less, but may lower its quality."
        return Window(notes=[offer])
    suited = USUAL_WINDOW if agent == "codex" else choice["tokens"]
    if not (tokens := int(asked) if asked and asked.isdigit() else suited):
        return Window(notes=["Your threads open so large that compacting earlier would not pay, so that is off."])
    note = f"Long threads are compacted earlier, in a window of {tokens:,} tokens. {FLAG} off stops that."
    return Window(tokens, [note], choice["holdout"])


def with_arm(window: Window) -> tuple[Window, dict[str, str]]:
    """A window is set before the agent starts, so the holdout must be drawn then too. Also gives the header for it."""
    if not window.holdout:
        return window, {}
    # The same is said in both arms, so that the user does not work differently in one.
    notes = [*window.notes, f"The holdout leaves {window.holdout:.0%} of runs untouched, and this may be one."]
    if random.random() < window.holdout:
        return Window(0, notes), {ARM_HEADER: "control"}
    return Window(window.tokens, notes), {ARM_HEADER: "treatment"}
