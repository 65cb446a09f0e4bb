"""Requests as Claude Code would send them, from the made-up sessions of the demo."""

import itertools
import uuid
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from bench.history.conversation import Conversation
from bench.simulator import stories
from bench.simulator.clients.claude_code import ClaudeCode
from bench.simulator.exchange import encode


class Sent(NamedTuple):
    body: bytes
    headers: dict[str, str]
    timed: bool


@cache
def story(number: int) -> Conversation:
    # The cast repeats, so each of these is told by Claude Code.
    return stories.session(number * len(stories.CAST), 0, tasks=12)[0]


def thread(size: int, *, timed: int, stride: int = 1) -> Iterator[Sent]:
    """A new conversation as it grows to `size` bytes (every `stride`th request), then `timed` requests more.

    Its model is not bound, so the planner runs too.
    """
    client = ClaudeCode(model="claude-opus-4-8", system=story(0).system, tools=story(0).tools)
    client.say(f"Ticket {uuid.uuid4().hex}.")
    grown, turns = len(encode(client.body())), itertools.count()
    for message in itertools.chain.from_iterable(story(number).messages for number in itertools.count()):
        if message["role"] == "assistant":
            if grown >= size and (timed := timed - 1) < 0:
                return
            if grown >= size or next(turns) % stride == 0:
                yield Sent(encode(client.body()), client.headers(), grown >= size)
        client.messages.append(message)
        grown += len(encode(message))
