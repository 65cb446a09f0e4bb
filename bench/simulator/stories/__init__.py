"""Made-up coding sessions, for the demo and for tests. The same seed gives the same text."""

import random

from bench.history.conversation import Conversation
from bench.simulator.stories.codebase import PROJECTS, Codebase
from bench.simulator.stories.plot import work
from bench.simulator.stories.writers import ClaudeCodeWriter, CodexWriter

CAST = (
    (ClaudeCodeWriter, "claude-opus-4-8"),
    (ClaudeCodeWriter, "claude-sonnet-5"),
    (CodexWriter, "gpt-5.5"),
    (ClaudeCodeWriter, "claude-opus-5-5"),
    (ClaudeCodeWriter, "claude-opus-4-8"),
    (CodexWriter, "gpt-6.3-astra"),
    (ClaudeCodeWriter, "claude-sonnet-5-5"),
)


def session(seed: int, start: float, *, tasks: int = 3) -> list[Conversation]:
    """A session's main thread, followed by its sub-agents'."""
    chance = random.Random(seed)
    kind, model = CAST[seed % len(CAST)]
    writer = kind(Codebase(chance.choice(list(PROJECTS))), chance, model, start)
    for _ in range(tasks):
        work(writer)
    return [writer.conversation, *writer.subagents]
