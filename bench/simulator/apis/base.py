"""What the three APIs have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

from bench.simulator.exchange import Rejected, encode
from bench.simulator.prompt import FRAME_TOKENS, Block, Prompt, PromptItem, declaration, digest, size
from bench.simulator.replies import Json, Part
from proxy.usage import Usage


class Api(ABC):
    @abstractmethod
    def read(self, content: bytes) -> Prompt:
        """Raises `Rejected` where the real API would."""

    @abstractmethod
    def output(self, parts: list[Part]) -> list[Json]:
        """A reply as content blocks, output items, or one Chat message."""

    @abstractmethod
    def reply(self, prompt: Prompt, output: list[Json], usage: Usage, now: float) -> Json: ...

    @abstractmethod
    def events(self, prompt: Prompt, reply: Json) -> list[bytes]: ...

    def error(self, rejected: Rejected) -> Json:
        return {"error": {"message": str(rejected), "type": "invalid_request_error", "param": None, "code": None}}


def named_events(events: Iterable[Json]) -> list[bytes]:
    return [b"event: %s\ndata: %s\n\n" % (event["type"].encode(), encode(event)) for event in events]


def pieces(text: str) -> Iterator[str]:
    """A text as up to three deltas."""
    step = max(8, len(text) // 3 + 1)
    return (text[start : start + step] for start in range(0, len(text), step))


def openai_tools(tools: list[Json] | None) -> PromptItem:
    return PromptItem("tools", tuple(map(declaration, tools or ())))


def openai_block(item: Json) -> Block:
    """OpenAI caches a message whole. A string and a list of one text read the same to the model."""
    said = {key: value for key, value in item.items() if value is not None and key not in ("id", "status", "type")}
    for key in ("content", "output"):
        if isinstance(said.get(key), list):
            said[key] = [part.get("text", part) for part in said[key]]
        elif key in said:
            said[key] = [said[key]]
    return Block(digest(said), size(item) + FRAME_TOKENS, item.get("type", "message"))
