"""What the simulated model says, in no dialect."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Thinking:
    """A thinking block or a reasoning item. Chat Completions has neither, and leaves it out."""

    text: str = "Let me think."
    signature: str = field(default_factory=lambda: new_id("sig"))


@dataclass(frozen=True)
class Call:
    name: str
    input: Json | str = field(default_factory=dict)
    """A string is a custom tool's input in Responses, and the arguments as they stand in Chat Completions."""
    id: str = field(default_factory=lambda: new_id("call"))


@dataclass(frozen=True)
class Native:
    """A content block, an output item or a whole Chat message, sent as it stands."""

    value: Json


Part = Text | Thinking | Call | Native
Reply = str | Part | Sequence[str | Part]


def parts_of(reply: Reply) -> list[Part]:
    listed = [reply] if isinstance(reply, str | Part) else reply
    return [Text(part) if isinstance(part, str) else part for part in listed]
