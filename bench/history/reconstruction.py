"""Puts back what a transcript leaves out, in the amounts that its recorded usage shows.

A transcript has no tool definitions, often no system prompt, and not the reminders and hidden reasoning that make the
prompt grow faster than the messages do. Filler of the right size takes their place.
"""

import hashlib
import statistics
from dataclasses import dataclass, replace
from itertools import pairwise

from bench.history.conversation import Conversation, Turn
from bench.simulator.apis.anthropic import listed
from bench.simulator.cache import HOUR, MINUTES_5
from bench.simulator.clients import CLIENTS
from bench.simulator.prompt import FRAME_TOKENS, json_size, size
from bench.simulator.replies import Json

WORDS = "the and for with from that this into each when".split()  # noqa: SIM905
"""One token each."""
OPENAI_LIFETIMES = (600, 300, 1800, HOUR, 12 * HOUR, 24 * HOUR)
"""In order of preference, where the recorded hits fit several equally well."""
LARGEST_FILLER = 1_000_000


@dataclass(frozen=True)
class Reconstruction:
    conversation: Conversation
    token_scale: float = 1.0
    """How many of the provider's tokens make one o200k token."""
    lifetime: int | None = None
    """Of the cache, in seconds. None is the provider's default."""
    shared_system: bool = False
    """The first request found its system prompt in the cache, and not only its tools."""

    @property
    def cache_ttl(self) -> str:
        return "1h" if self.lifetime == HOUR else "5m"

    def neighbour(self, turn: Turn, gap: float) -> Conversation | None:
        """A request of another session, if the usage shows that one had put the shared prefix in the cache."""
        if gap <= (self.lifetime or 0) or not (turn.usage and turn.usage.cache_read):
            return None
        client = CLIENTS[self.conversation.dialect](model=turn.model)
        client.say("Hello.")
        return replace(
            self.conversation,
            session=client.session,
            system=self.conversation.system if self.shared_system else "",
            messages=client.messages,
            turns=[Turn(upto=1, at=turn.at, model=turn.model)],
        )


@dataclass(frozen=True)
class Step:
    """A turn with recorded usage, and the o200k tokens that the transcript shows of it."""

    turn: Turn
    prompt: int
    visible: int
    added: int
    """The part of `visible` that came after the previous reply."""


def filler(tokens: float) -> str:
    count = min(max(0, round(tokens)), LARGEST_FILLER)
    return " ".join((WORDS * (count // len(WORDS) + 1))[:count])


def reconstruct(recorded: Conversation) -> Reconstruction:
    steps = _steps(recorded)
    scale = _token_scale(steps)
    first = steps[0].turn.usage if steps else None
    missing = steps[0].prompt / scale - steps[0].visible if steps else 0
    shared = min(first.cache_read / scale, missing) if first else 0
    # As in real requests, the part that sessions share comes first: in the tools.
    tools = recorded.tools or _stand_in_tools(recorded, shared if shared > 0 else missing * 0.6)
    rest = missing - (0 if recorded.tools else sum(json_size(tool) + FRAME_TOKENS for tool in tools))
    unique = hashlib.sha256(ascii(recorded.session).encode()).hexdigest()[:8]
    system = f"{recorded.system}\n{unique} {filler(rest)}" if rest > 20 else recorded.system
    messages = _padded(recorded, steps, scale, max(0, missing))
    conversation = replace(recorded, tools=tools, system=system, messages=messages)
    shared_system = first is not None and first.cache_read / scale > 0.9 * (missing + size(recorded.system))
    return Reconstruction(conversation, scale, _lifetime(recorded, steps), shared_system)


def _size(conversation: Conversation, messages: list[Json]) -> int:
    anthropic = conversation.dialect == "anthropic"
    blocks = [block for message in messages for block in listed(message["content"])] if anthropic else messages
    return size(blocks) + FRAME_TOKENS * len(blocks)


def _steps(conversation: Conversation) -> list[Step]:
    steps, visible = [], size(conversation.system) + sum(map(json_size, conversation.tools))
    for turn, added, reply in conversation.exchanges():
        new = _size(conversation, added)
        visible += new
        if turn.usage and turn.usage.prompt:
            steps.append(Step(turn, turn.usage.prompt, visible, new))
        visible += _size(conversation, reply)
    return steps


def _token_scale(steps: list[Step]) -> float:
    """Measured where the prompt grew by a large result, so that little of the growth is hidden."""
    ratios = [
        (step.prompt - before.prompt) / (step.visible - before.visible)
        for before, step in pairwise(steps)
        if step.added >= max(500, 0.7 * (step.visible - before.visible)) and step.prompt > before.prompt
    ]
    return min(2.0, max(0.8, statistics.median_low(ratios))) if ratios else 1.0


def _stand_in_tools(conversation: Conversation, tokens: float) -> list[Json]:
    client = CLIENTS[conversation.dialect]
    names = sorted({call.name for call in client.calls(conversation.messages)})
    # An agent whose prompt leaves no room for tools, and that never calls one, had none.
    names = names or (["Bash"] if tokens > 1000 and conversation.dialect != "chat" else [])
    return [client.declare(name, filler(tokens / len(names) - 25), {"type": "object"}) for name in names]


def _padded(conversation: Conversation, steps: list[Step], scale: float, hidden: float) -> list[Json]:
    """Growth that the messages do not explain goes into the reply before it, where no component can remove it."""
    messages = list(conversation.messages)
    for before, step in pairwise(steps):
        shortfall = step.prompt / scale - step.visible - hidden
        if shortfall > 20:
            messages[before.turn.upto] = _with_filler(messages[before.turn.upto], filler(shortfall), conversation)
            hidden += shortfall
    return messages


def _with_filler(reply: Json, text: str, conversation: Conversation) -> Json:
    if conversation.dialect == "responses":
        return reply | {"summary": [*(reply.get("summary") or ()), {"type": "summary_text", "text": text}]}
    if conversation.dialect == "chat":
        return reply | {"content": f"{reply.get('content') or ''}\n{text}"}
    blocks = listed(reply["content"])
    place = next((index for index, block in enumerate(blocks) if block["type"] == "tool_use"), len(blocks))
    return reply | {"content": [*blocks[:place], {"type": "text", "text": text}, *blocks[place:]]}


def _lifetime(conversation: Conversation, steps: list[Step]) -> int | None:
    usages = [step.turn.usage for step in steps if step.turn.usage]
    if not usages:
        return None
    if conversation.dialect == "anthropic":
        return HOUR if sum(2 * usage.cache_write_1h - usage.cache_write for usage in usages) > 0 else MINUTES_5
    # OpenAI does not say how long it keeps a prefix: take the lifetime that explains the most hits and misses.
    gaps = [
        (step.turn.at - before.turn.at, usage.cache_read > before.prompt / 2)
        for (before, step), usage in zip(pairwise(steps), usages[1:], strict=True)
    ]
    return max(OPENAI_LIFETIMES, key=lambda lifetime: sum((gap <= lifetime) == hit for gap, hit in gaps))
