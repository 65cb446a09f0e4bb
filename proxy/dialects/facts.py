"""What is remembered of a message between requests: digests, offsets and counts, and none of its long texts.

A worker holds some hundred thousand of these. They are structs, which are small and which the collector never visits.
A field that is None has not been needed yet. Every thread would work out the same value, so they take no lock.
"""

from typing import Any

from msgspec import Struct

from proxy.cachemodel.waits import Wait, left_running
from proxy.calls import Source
from proxy.dialects.digest import digest_of
from proxy.dialects.messages import FRAMING_TOKENS, Message, Role, SlotKind
from proxy.dialects.spans import Span

# Measured, with all that may be filled in later.
_MESSAGE_BYTES, _SLOT_BYTES, _NOTES_BYTES, _CALL_BYTES = 300, 100, 300, 250
_CHARACTERS_PER_NOTED_BYTE = 16


class SlotFacts(Struct, gc=False):
    kind: SlotKind
    length: int
    call_id: str
    is_error: bool
    is_payload: bool
    tokens: int | None = None
    span: Span | None = None
    """Within its message."""
    marker_id: str | None = None
    notes: dict[Any, Any] | None = None
    """See `ToolOutput.noted`."""


class CallFacts(Struct, gc=False):
    id: str
    name: str
    source: Source | None = None
    numbers_lines: bool | None = None
    path: str | None = None
    label: str | None = None
    command: str | None = None


class MessageFacts(Struct, gc=False, kw_only=True):
    """Fields that `Message` has too mean the same."""

    role: Role
    in_history: bool
    digest: bytes
    """Of its essence."""
    slots: tuple[SlotFacts, ...]
    calls: tuple[CallFacts, ...]
    """Those that the model itself made."""
    by_program: bool
    left_running: Wait | None
    """What would wake the thread if its turn ended now. None if it calls nothing."""
    results: int
    marks: tuple[int, ...]
    thinks: bool
    opaque: bool
    by_reference: bool
    compacts: bool
    estimate: int
    framing: int
    """The tokens that a provider adds around its parts."""
    size: int
    """Of these facts in memory, roughly."""
    tokens: int | None = None
    has_listing: bool | None = None
    """Of skills, or of deferred tools."""


def facts_of(message: Message, size: int) -> MessageFacts:
    """`size` is that of its JSON."""
    slots = tuple(SlotFacts(s.kind, len(s.text), s.call_id, s.is_error, s.is_payload) for s in message.slots)
    calls = tuple(CallFacts(call.id, call.name) for call in message.calls_by_id.values())
    noted = sum(_NOTES_BYTES + slot.length // _CHARACTERS_PER_NOTED_BYTE for slot in slots if slot.is_payload)
    names = sum(len(slot.call_id) for slot in slots) + sum(len(call.id) + len(call.name) for call in calls)
    return MessageFacts(
        role=message.role,
        in_history=message.in_history,
        digest=digest_of(message.essence, size=size),
        slots=slots,
        calls=calls,
        by_program=bool(message.by_program),
        left_running=left_running([(call.name, call.input) for call in message.calls]),
        results=message.results,
        marks=tuple(message.marks),
        thinks=bool(message.signatures),
        opaque=message.opaque,
        by_reference=message.by_reference,
        compacts=message.compacts,
        estimate=message.estimate,
        framing=FRAMING_TOKENS * max(1, message.results, len(message.calls) + bool(message.said)),
        size=_MESSAGE_BYTES + _SLOT_BYTES * len(slots) + _CALL_BYTES * len(calls) + noted + names,
    )
