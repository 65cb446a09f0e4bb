"""A request's messages. Each is parsed only if more than its facts are asked for."""

from collections.abc import Callable, Iterator, Sequence
from typing import overload

from proxy.dialects.facts import MessageFacts
from proxy.dialects.messages import Message
from proxy.dialects.spans import Span


class Messages(Sequence[Message]):
    """Going through all of them parses the whole thread. What runs on every request goes through `facts` instead."""

    def __init__(self, body: bytes, reader: Callable[[bytes], Message]) -> None:
        self._body, self._reader = body, reader
        self.facts: list[MessageFacts] = []
        self.spans: list[Span] = []
        self.parsed: dict[int, Message] = {}
        self.estimated: dict[int, int] = {}
        """Tokens that stand in, on this request, for those of messages that have not been counted yet."""

    def __len__(self) -> int:
        return len(self.facts)

    def __iter__(self) -> Iterator[Message]:
        return map(self._at, range(len(self)))

    @overload
    def __getitem__(self, index: int) -> Message: ...
    @overload
    def __getitem__(self, index: slice) -> list[Message]: ...
    def __getitem__(self, index: int | slice) -> Message | list[Message]:
        chosen = range(len(self))[index]
        return list(map(self._at, chosen)) if isinstance(chosen, range) else self._at(chosen)

    def _at(self, index: int) -> Message:
        if (message := self.parsed.get(index)) is None:
            message = self.parsed[index] = self._reader(self.raw(index))
        return message

    def forget_all_but(self, newest: int) -> None:
        """The others are parsed again if they are asked for."""
        self.parsed = {index: message for index, message in self.parsed.copy().items() if index >= len(self) - newest}

    def raw(self, index: int) -> bytes:
        start, end = self.spans[index]
        return self._body[start:end]

    def slot_span(self, index: int, number: int) -> Span:
        """Where a slot's string is in its message."""
        slot = self.facts[index].slots[number]
        if slot.span is None:
            slot.span = self._at(index).span_of(number, self.raw(index))
        return slot.span

    def marker_id(self, index: int, number: int) -> str:
        slot = self.facts[index].slots[number]
        if slot.marker_id is None:
            slot.marker_id = self._at(index).slots[number].marker_id
        return slot.marker_id

    def token_counts(self) -> list[int]:
        """Of each message. Too slow for the request path."""
        return [
            (self.estimated.get(at) or self.count_tokens(at)) if facts.tokens is None else facts.tokens
            for at, facts in enumerate(self.facts)
        ]

    def slot_tokens(self, index: int, number: int) -> int:
        slot = self.facts[index].slots[number]
        if slot.tokens is None:
            slot.tokens = self._at(index).slots[number].tokens
        return slot.tokens

    def count_tokens(self, index: int) -> int:
        tokens = self.facts[index].tokens = self._at(index).tokens
        return tokens
