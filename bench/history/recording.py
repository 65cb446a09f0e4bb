"""A conversation, read once: its messages as the proxy sees them, and the size of each request.

A transcript has no tool definitions, often no system prompt, and not the reminders and hidden reasoning that make the
prompt grow faster than the messages do. So sizes come from the recorded usage, and text is counted only without it.
"""

import json
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple

from bench.history.careful_model import quoted_lines
from bench.history.conversation import Conversation, Turn
from bench.simulator.apis.anthropic import listed
from bench.simulator.exchange import encode
from bench.simulator.prompt import FRAME_TOKENS, json_size, size
from bench.simulator.replies import Json
from proxy.accounting.waiting import wait_after_messages
from proxy.cachemodel.lifetimes import FIVE_MINUTES, HOUR
from proxy.cachemodel.waits import Wait
from proxy.dialects.facts import MessageFacts, facts_of
from proxy.dialects.messages import Message
from proxy.dialects.registry import DIALECTS

OPENAI_LIFETIMES = (600, 300, 1800, HOUR, 12 * HOUR, 24 * HOUR)
"""In order of preference, where the recorded hits fit several equally well."""
_SCALE_SAMPLES = 9


class ReadMessage(NamedTuple):
    message: Message
    raw: bytes


@dataclass(kw_only=True, slots=True)
class RecordedRequest:
    """One request and its reply. Sizes are in the provider's tokens."""

    turn: Turn
    at: float
    """Never before the step before."""
    added: list[ReadMessage]
    """What the agent added to the history since the last reply."""
    reply: list[ReadMessage]
    waiting_for: Wait
    quoted: set[str]
    """The lines of files that the reply's edits repeat."""
    prompt: int = 0
    output: int = 0


@dataclass(frozen=True, kw_only=True)
class Recording:
    conversation: Conversation
    steps: list[RecordedRequest]
    token_scale: float
    """How many of the provider's tokens make one o200k token."""
    head: int
    """The tokens of the tools and the system prompt."""
    lifetime: int | None
    """Of the cache, in seconds. None with no recorded usage."""


def read_recording(conversation: Conversation) -> Recording:
    steps = list(_steps(conversation))
    scale = _token_scale(conversation, steps)

    def tokens(start: int, stop: int) -> int:
        return round(scale * _size(conversation, conversation.messages[start:stop]))

    declared = round(scale * (size(conversation.system) + sum(map(json_size, conversation.tools))))
    prompt, upto = declared, 0
    for step, (turn, _, reply) in zip(steps, conversation.exchanges(), strict=True):
        usage = turn.usage
        step.prompt = prompt = usage.prompt if usage and usage.prompt else prompt + tokens(upto, turn.upto)
        step.output = usage.output_tokens if usage else tokens(turn.upto, turn.upto + len(reply))
        upto = turn.upto
    head = max(0, steps[0].prompt - tokens(0, steps[0].turn.upto))
    lifetime = _lifetime(conversation, steps)
    return Recording(conversation=conversation, steps=steps, token_scale=scale, head=head, lifetime=lifetime)


def _steps(conversation: Conversation) -> Iterator[RecordedRequest]:
    dialect, at = DIALECTS[conversation.dialect], conversation.turns[0].at
    history: list[MessageFacts] = []

    def read(messages: Sequence[Json]) -> list[ReadMessage]:
        found = (ReadMessage(dialect.read_message(json.loads(raw)), raw) for raw in map(encode, messages))
        return [each for each in found if each.message.in_history]

    for turn, added_json, reply_json in conversation.exchanges():
        added, reply, at = read(added_json), read(reply_json), max(at, turn.at)
        history += (facts_of(message, len(raw)) for message, raw in added)
        calls = [call for each in reply for call in each.message.calls]
        waiting_for = wait_after_messages(history, "end_turn", [call.name for call in calls])
        quoted = quoted_lines([call.input for call in calls])
        yield RecordedRequest(turn=turn, at=at, added=added, reply=reply, waiting_for=waiting_for, quoted=quoted)
        history += (facts_of(message, len(raw)) for message, raw in reply)


def _size(conversation: Conversation, messages: list[Json]) -> int:
    anthropic = conversation.dialect == "anthropic"
    blocks = [block for message in messages for block in listed(message["content"])] if anthropic else messages
    return size(blocks) + FRAME_TOKENS * len(blocks)


def _token_scale(conversation: Conversation, steps: list[RecordedRequest]) -> float:
    """Measured where the prompt grew by a large result, so that little of the growth is hidden."""

    def ratios() -> Iterator[float]:
        for before, step in pairwise(steps):
            added, said = (sum(each.message.estimate for each in part) for part in (step.added, before.reply))
            old, new = before.turn.usage, step.turn.usage
            if old and new and 0 < old.prompt < new.prompt and added >= max(500, 0.7 * (added + said)):
                visible = _size(conversation, conversation.messages[before.turn.upto : step.turn.upto])
                yield (new.prompt - old.prompt) / visible

    found = list(islice(ratios(), _SCALE_SAMPLES))
    return min(2.0, max(0.8, statistics.median_low(found))) if found else 1.0


def _lifetime(conversation: Conversation, steps: list[RecordedRequest]) -> int | None:
    used = [(step.at, step.turn.usage) for step in steps if step.turn.usage and step.turn.usage.prompt]
    if not used:
        return None
    if conversation.dialect == "anthropic":
        return HOUR if sum(2 * usage.cache_write_1h - usage.cache_write for _, usage in used) > 0 else FIVE_MINUTES
    # OpenAI does not say how long it keeps a prefix: take the lifetime that explains the most hits and misses.
    gaps = [(at - since, usage.cache_read > before.prompt / 2) for (since, before), (at, usage) in pairwise(used)]
    return max(OPENAI_LIFETIMES, key=lambda lifetime: sum((gap <= lifetime) == hit for gap, hit in gaps))
