"""One agent's conversation: its history, the request that it would send next, and how it reads a reply."""

import json
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from bench.simulator.exchange import PATHS, Dialect
from bench.simulator.replies import Call, Json


class BrokenReply(Exception):
    """A real client could not make one whole message of this."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise BrokenReply(otherwise)


def event_data(stream: bytes) -> Iterator[str]:
    *events, rest = stream.decode().replace("\r\n", "\n").split("\n\n")
    require(not rest, "the stream stops inside an event")
    for event in events:
        if data := [line[5:].removeprefix(" ") for line in event.split("\n") if line.startswith("data:")]:
            yield "\n".join(data)


def plain_text(content: Any) -> str:
    """A string as it is, or the texts of a list of blocks."""
    if isinstance(content, list):
        return "\n".join(block["text"] for block in content if "text" in block)
    return content or ""


@dataclass(kw_only=True)
class Client(ABC):
    dialect: ClassVar[Dialect]
    provider: ClassVar[str] = "openai"

    model: str
    system: str = ""
    tools: list[Json] = field(default_factory=list)
    """In the dialect's own form; `declare` makes one."""
    session: str = field(default_factory=lambda: str(uuid.uuid4()))
    subagent: str = ""
    """The id of a sub-agent, which shares its parent's session."""
    stream: bool = True
    cache_ttl: str | None = "5m"
    """What Anthropic cache marks ask for: `5m`, `1h`, or None to send none."""
    key: str = field(default="sk-simulated", repr=False)
    options: Json = field(default_factory=dict)
    """Further top-level fields, which win over the client's own."""
    messages: list[Json] = field(default_factory=list, repr=False)

    @property
    def path(self) -> str:
        return PATHS[self.dialect]

    def keep(self, content: bytes, *, streamed: bool) -> list[Json]:
        """Adds a reply to the history, and returns the messages or items that it became."""
        try:
            reply = self.from_stream(list(event_data(content))) if streamed else self.from_json(json.loads(content))
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise BrokenReply(f"the reply is malformed ({type(error).__name__}: {error})") from error
        self.messages += reply
        return reply

    @staticmethod
    @abstractmethod
    def declare(name: str, description: str, schema: Json) -> Json: ...

    @abstractmethod
    def headers(self) -> dict[str, str]: ...

    @abstractmethod
    def body(self) -> Json: ...

    @abstractmethod
    def say(self, text: str) -> None:
        """Adds words of the user's."""

    @abstractmethod
    def answer(self, results: Sequence[tuple[Call, Any]], *, error: bool = False) -> None:
        """Adds the results of the last reply's calls."""

    @abstractmethod
    def from_stream(self, data: list[str]) -> list[Json]: ...

    @abstractmethod
    def from_json(self, reply: Json) -> list[Json]: ...

    @staticmethod
    @abstractmethod
    def calls(messages: Sequence[Json]) -> list[Call]: ...

    @staticmethod
    @abstractmethod
    def results(messages: Sequence[Json]) -> Mapping[str, str]:
        """The text of every tool result, by call id."""


def parsed_arguments(arguments: str) -> Json | str:
    try:
        parsed = json.loads(arguments)
    except ValueError:
        return arguments
    return parsed if isinstance(parsed, dict) else arguments
