"""What stands before the messages: the tool list and the system prompt."""

import hashlib
import zlib
from dataclasses import dataclass
from weakref import WeakValueDictionary

from django.utils.functional import cached_property

from proxy.dialects.digest import digest_of
from proxy.dialects.messages import FRAMING_TOKENS, lifetime_of
from proxy.dialects.spans import Json, loads, pieces
from proxy.tokens import count_recurring

# Claude Code's first block, which varies and says nothing to the model.
_ATTRIBUTION = "x-anthropic-billing-header:"


@dataclass(eq=False)
class Tool:
    raw: bytes
    definition: Json

    @cached_property
    def name(self) -> str:
        named = self.definition.get("function") or self.definition.get("custom") or self.definition
        return str(named.get("name") or self.definition.get("type", ""))

    @cached_property
    def tokens(self) -> int:
        """A deferred tool is not in the prefix."""
        return 0 if self.definition.get("defer_loading") else count_recurring(self.raw.decode()) + FRAMING_TOKENS


_in_use: WeakValueDictionary[bytes, Tool] = WeakValueDictionary()


def _tool(raw: bytes) -> Tool:
    """People's lists differ, but most of the tools in them do not."""
    if (tool := _in_use.get(raw)) is None:
        tool = _in_use[raw] = Tool(raw, loads(raw))
    return tool


class Tools:
    def __init__(self, raw: bytes) -> None:
        self.raw = raw
        self.declared = list(map(_tool, pieces(raw)))
        loaded = (tool.raw for tool in self.declared if not tool.definition.get("defer_loading"))
        self.checksum = zlib.crc32(b",".join(loaded))
        """Of those in the cached prefix."""
        self.names = frozenset(tool.name for tool in self.declared)
        marks = (tool.definition.get("cache_control") for tool in self.declared)
        self.marks = [lifetime_of(mark) for mark in marks if mark]

    @cached_property
    def tokens(self) -> int:
        return sum(tool.tokens for tool in self.declared)

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.raw).digest()


class System:
    def __init__(self, raw: bytes) -> None:
        self.raw = raw
        content = loads(raw) or []
        self.blocks: list[str] = [content] if isinstance(content, str) else [str(b.get("text", "")) for b in content]
        self.instructions = [text for text in self.blocks if not text.startswith(_ATTRIBUTION)]
        attribution = [text for text in self.blocks if text.startswith(_ATTRIBUTION)]
        self.checksums = zlib.crc32(ascii(self.instructions).encode()), zlib.crc32(ascii(attribution).encode())
        marks = (block.get("cache_control") for block in content) if isinstance(content, list) else ()
        self.marks = [lifetime_of(mark) for mark in marks if mark]

    @cached_property
    def digest(self) -> bytes:
        return digest_of(self.instructions)

    @cached_property
    def tokens(self) -> int:
        """Block by block, since most are the same in every session."""
        return sum(map(count_recurring, self.blocks))
