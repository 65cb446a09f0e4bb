"""A request as the cache sees it: a row of blocks, each with a digest, a size and perhaps a mark."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

import msgspec

from bench.simulator.exchange import Rejected
from bench.simulator.replies import Json
from proxy.tokens import count_tokens

FRAME_TOKENS = 3
"""What the separators around a block cost."""
MEDIA_TOKENS = 1_500
MEDIA = frozenset({"image", "document", "image_url", "input_image", "input_file", "file"})
PROSE = ("text", "thinking", "content", "output", "summary", "tool_calls", "function", "name", "input", "arguments")
MEMO_SIZE = 50_000


class Block(NamedTuple):
    digest: int
    """Of everything but the cache mark."""
    tokens: int
    kind: str
    ttl: int = 0
    """The lifetime in seconds that its cache mark asks for; 0 if it has none."""
    signature: str = ""


class PromptItem(NamedTuple):
    """A message, an input item, or the whole of `tools` or `system`."""

    role: str
    blocks: tuple[Block, ...]
    calls: tuple[str, ...] = ()
    results: tuple[str, ...] = ()
    media: bool = False


@dataclass
class Prompt:
    model: str
    options: Json
    """The top-level fields that were set, other than those that the blocks came from."""
    head: list[PromptItem]
    items: list[PromptItem]
    blocks: list[Block] = field(default_factory=list)
    """The blocks of `head` and `items`, with an empty one wherever an option invalidates what follows."""
    ping: bool = False

    @property
    def tokens(self) -> int:
        return sum(block.tokens for block in self.blocks)

    def prefixes(self, workspace: str) -> list[int]:
        """For each block, a digest of the prompt up to and including it."""
        placed = enumerate([block.digest for block in self.blocks])
        return list(accumulate(map(hash, placed), initial=hash((workspace, self.model))))[1:]


# An agent resends its whole history on every turn, so nearly everything has been seen before. The keys are hashes, so
# that no text is kept.
_items: dict[object, PromptItem] = {}
_counts: dict[object, int] = {}
Value = TypeVar("Value")


def _remember(memo: dict[object, Value], key: object, value: Value) -> Value:
    if len(memo) >= MEMO_SIZE:
        memo.clear()
    memo[key] = value
    return value


def _count(text: str) -> int:
    return _counts.get(hash(text)) or _remember(_counts, hash(text), count_tokens(text))


def digest(*values: Any) -> int:
    return hash(json.dumps(values, sort_keys=True))


def size(value: Any) -> int:
    """The tokens that a model reads of a block, a message or a list of them. Ids and signatures are free."""
    if isinstance(value, str):
        return _count(value)
    if isinstance(value, list):
        return sum(map(size, value))
    if not isinstance(value, dict):
        return 0
    if value.get("type") in MEDIA:
        return MEDIA_TOKENS
    return sum(json_size(value[key]) if key == "input" else size(value[key]) for key in PROSE if key in value)


def json_size(value: Any) -> int:
    return _count(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def declaration(tool: Json, ttl: int = 0) -> Block:
    return Block(digest("tool", tool), json_size(tool) + FRAME_TOKENS, "tool", ttl)


ABSENT = msgspec.Raw()


class Body(msgspec.Struct):
    """The fields of any dialect that bear on the answer. The large ones are left unparsed."""

    model: str
    tools: msgspec.Raw = ABSENT
    system: msgspec.Raw = ABSENT
    instructions: msgspec.Raw = ABSENT
    messages: list[msgspec.Raw] = []
    input: list[msgspec.Raw] | str = []
    max_tokens: int | None = None
    stream: bool | None = None
    stream_options: Json | None = None
    cache_control: Json | None = None
    prompt_cache_options: Json | None = None
    thinking: Json | None = None
    output_config: Json | None = None
    tool_choice: Json | str | None = None
    speed: str | None = None
    inference_geo: str | None = None
    previous_response_id: str | None = None


class Fields:
    def __init__(self, content: bytes) -> None:
        try:
            self._body = msgspec.json.decode(content, type=Body)
        except msgspec.DecodeError:
            # msgspec refuses half of a surrogate pair, which agents send when they cut text inside an emoji.
            mended = json.dumps(json.loads(content), ensure_ascii=False).encode(errors="replace")
            self._body = msgspec.json.decode(mended, type=Body)
        fields = msgspec.structs.asdict(self._body).items()
        self.options = {name: value for name, value in fields if not isinstance(value, msgspec.Raw | list | None)}

    def whole(self, name: str, read: Callable[[Any], PromptItem]) -> list[PromptItem]:
        """The field as one item, or none if it is absent."""
        raw = getattr(self._body, name)
        return [_item(bytes(raw), read)] if raw else []

    def each(self, name: str, read: Callable[[Any], PromptItem]) -> list[PromptItem]:
        if not (listed := getattr(self._body, name)):
            raise Rejected(f"{name}: at least one item is required")
        return [read(listed)] if isinstance(listed, str) else [_item(bytes(raw), read) for raw in listed]


def _item(data: bytes, read: Callable[[Any], PromptItem]) -> PromptItem:
    key = (read, hash(data))
    return _items.get(key) or _remember(_items, key, read(json.loads(data)))
