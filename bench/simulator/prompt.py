"""A request as the cache sees it: a row of blocks, each with a digest, a size and perhaps a mark."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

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


class Item(NamedTuple):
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
    """The top-level fields, other than those that the blocks came from."""
    head: list[Item]
    items: list[Item]
    blocks: list[Block] = field(default_factory=list)
    """The blocks of `head` and `items`, with an empty one wherever an option invalidates what follows."""
    ping: bool = False

    @property
    def tokens(self) -> int:
        return sum(block.tokens for block in self.blocks)

    def prefixes(self, workspace: str) -> list[int]:
        """For each block, a digest of the prompt up to and including it."""
        digests = [block.digest for block in self.blocks]
        return list(accumulate(digests, lambda a, b: hash((a, b)), initial=hash((workspace, self.model))))[1:]


def digest(*values: Any) -> int:
    return hash(json.dumps(values, sort_keys=True))


def size(value: Any) -> int:
    """The tokens that a model reads of a block, a message or a list of them. Ids and signatures are free."""
    if isinstance(value, str):
        return count_tokens(value)
    if isinstance(value, list):
        return sum(map(size, value))
    if not isinstance(value, dict):
        return 0
    if value.get("type") in MEDIA:
        return MEDIA_TOKENS
    return sum(json_size(value[key]) if key == "input" else size(value[key]) for key in PROSE if key in value)


def json_size(value: Any) -> int:
    return count_tokens(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def declaration(tool: Json, ttl: int = 0) -> Block:
    return Block(digest("tool", tool), json_size(tool) + FRAME_TOKENS, "tool", ttl)


class Fields:
    """A body's top-level fields, parsed only as they are needed."""

    _memo: dict[tuple[object, int, int], Item] = {}

    def __init__(self, content: bytes) -> None:
        try:
            self._raw = msgspec.json.decode(content, type=dict[str, msgspec.Raw])
        except msgspec.DecodeError:
            self._raw = self._with_broken_characters_replaced(content)

    @staticmethod
    def _with_broken_characters_replaced(content: bytes) -> dict[str, msgspec.Raw]:
        try:
            mended = json.dumps(json.loads(content), ensure_ascii=False).encode(errors="replace")
            return msgspec.json.decode(mended, type=dict[str, msgspec.Raw])
        except (ValueError, msgspec.DecodeError, RecursionError):
            raise Rejected("The request body is not a valid JSON object.") from None

    def take(self, name: str, read: Callable[[Any], Item]) -> list[Item]:
        """The field as one item, or none if it is absent."""
        raw = self._raw.pop(name, None)
        return [] if raw is None else [self._item(raw, read)]

    def take_each(self, name: str, read: Callable[[Any], Item]) -> list[Item]:
        raw = self._raw.pop(name, None)
        if raw is None:
            raise Rejected(f"{name}: Field required")
        listed = msgspec.json.decode(raw, type=list[msgspec.Raw]) if bytes(memoryview(raw)[:1]) == b"[" else [raw]
        if not listed:
            raise Rejected(f"{name}: at least one item is required")
        return [self._item(each, read) for each in listed]

    def rest(self) -> Json:
        options = {name: json.loads(bytes(raw)) for name, raw in self._raw.items()}
        if not isinstance(options.get("model"), str):
            raise Rejected("model: Field required")
        return options

    def _item(self, raw: msgspec.Raw, read: Callable[[Any], Item]) -> Item:
        # An agent resends its whole history on every turn, so nearly every item has been seen before.
        data = bytes(raw)
        key = (read, len(data), hash(data))
        if (item := self._memo.get(key)) is None:
            if len(self._memo) >= MEMO_SIZE:
                self._memo.clear()
            item = self._memo[key] = read(json.loads(data))
        return item
