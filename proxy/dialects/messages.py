"""A message, whatever its wire format. It lives for one request; `facts.py` has what outlasts that."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from django.utils.functional import cached_property

from proxy.calls import Call
from proxy.dialects.spans import Path, Span, dumps, locate
from proxy.markers import marker_id
from proxy.tokens import CHARACTERS_PER_TOKEN, count_recurring

Role = Literal["system", "user", "assistant", "tool", "thinking", "tools"]
"""`thinking` holds nothing else, and `tools` is Codex's tool list. Neither has a place in the history."""
SlotKind = Literal["output", "input", "words"]
FRAMING_TOKENS = 4
"""What a provider adds around each message, roughly."""
_LONG_ARGUMENT = 200


@dataclass(eq=False)
class Slot:
    """A string that an edit could replace."""

    kind: SlotKind
    text: str
    path: Path
    call_id: str = ""
    is_error: bool = False

    @property
    def is_payload(self) -> bool:
        """Whether it is a tool's output or a long argument."""
        return self.kind == "output" or (self.kind == "input" and len(self.text) >= _LONG_ARGUMENT)

    @cached_property
    def marker_id(self) -> str:
        return marker_id(self.text)

    @cached_property
    def tokens(self) -> int:
        return count_recurring(dumps(self.text).decode() if self.kind == "input" else self.text)


@dataclass(eq=False)
class Message:
    role: Role
    essence: object = None
    """What identifies it. Blind to cache marks, thinking, and whether one text is a string or a list."""
    slots: list[Slot] = field(default_factory=list)
    """The ledger names a slot by its index, so their order can never change."""
    calls: list[Call] = field(default_factory=list)
    by_program: set[str] = field(default_factory=set)
    """The ids of the calls that running code made. Their results go to that code, and the model never reads them."""
    results: int = 0
    """How many calls it answers."""
    failures: int = 0
    said: str = ""
    """An assistant's or the system's text."""
    thought: str = ""
    signatures: list[str] = field(default_factory=list)
    marks: list[int] = field(default_factory=list)
    """The lifetime in seconds of each cache mark."""
    opaque: bool = False
    """Holds something that is billed and cannot be counted here, such as an image."""
    by_reference: bool = False
    """Only names an item that the provider has stored."""
    compacts: bool = False
    """Holds the provider's own summary, which the model reads in place of all before it."""
    _levels: dict[Span, Any] = field(default_factory=dict, repr=False)

    def span_of(self, slot: int, raw: bytes) -> Span:
        """Where a slot's string is in the bytes that this message was read from."""
        return locate(raw, self.slots[slot].path, levels=self._levels)

    @property
    def in_history(self) -> bool:
        return self.role not in ("thinking", "tools")

    @cached_property
    def calls_by_id(self) -> dict[str, Call]:
        """The calls that the model itself made."""
        return {call.id: call for call in self.calls if call.id not in self.by_program}

    @property
    def words(self) -> str:
        return self.said or "\n".join(slot.text for slot in self.slots if slot.kind == "words")

    @cached_property
    def estimate(self) -> int:
        characters = len(self.said) + len(self.thought) + sum(len(slot.text) for slot in self.slots)
        if not any(slot.kind == "input" for slot in self.slots):
            characters += sum(len(str(call.input)) for call in self.calls)
        return characters // CHARACTERS_PER_TOKEN + FRAMING_TOKENS * (1 + 4 * len(self.calls))

    @cached_property
    def tokens(self) -> int:
        calls = [dumps({"id": call.id, "name": call.name, "input": call.input}).decode() for call in self.calls]
        texts = sum(count_recurring(text) for text in (self.said, self.thought, *calls) if text)
        return texts + sum(slot.tokens for slot in self.slots if slot.kind != "input")

    def add_call(self, call: Call, caller: object) -> None:
        self.calls.append(call)
        self.add_caller(call.id, caller)

    def add_caller(self, call_id: str, caller: object) -> None:
        if isinstance(caller, dict) and caller.get("type") != "direct":
            self.by_program.add(call_id)

    def add_text(self, text: str, path: Path, *, result_of: str | None = None, is_error: bool = False) -> None:
        if result_of is not None:
            self.slots.append(Slot("output", text, path, result_of, is_error))
        elif self.role == "user":
            self.slots.append(Slot("words", text, path))
        else:
            self.said += text

    def add_content(
        self, content: object, path: Path, *, result_of: str | None = None, is_error: bool = False
    ) -> object:
        """Takes in a string or a list of parts, and returns the form that goes into the digest."""
        if isinstance(content, str):
            self.add_text(content, path, result_of=result_of, is_error=is_error)
            return [content] if content else []
        if not isinstance(content, list):
            return content or []
        return [
            self.add_part(part, (*path, at), result_of=result_of, is_error=is_error) for at, part in enumerate(content)
        ]

    def add_part(
        self, part: dict[str, object], path: Path, *, result_of: str | None = None, is_error: bool = False
    ) -> object:
        self.take_mark(part)
        if part.get("type") in ("text", "input_text", "output_text") and isinstance(text := part.get("text"), str):
            self.add_text(text, (*path, "text"), result_of=result_of, is_error=is_error)
            return text
        self.opaque = True
        return part

    def take_mark(self, block: dict[str, object]) -> None:
        block.pop("prompt_cache_breakpoint", None)
        if mark := block.pop("cache_control", None):
            self.marks.append(lifetime_of(mark))


def lifetime_of(mark: object) -> int:
    return 3600 if isinstance(mark, dict) and mark.get("ttl") == "1h" else 300


def call_from(call_id: object, name: object, arguments: object) -> Call:
    """`arguments` is JSON in a string, or a free-form tool's text."""
    try:
        decoded = json.loads(arguments) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        decoded = None
    return Call(str(call_id), str(name), decoded if isinstance(decoded, dict) else {"input": arguments})
