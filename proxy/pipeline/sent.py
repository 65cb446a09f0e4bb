"""Earlier outputs and their calls, as components see them. Text is read from the body only if a component asks."""

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from django.utils.functional import cached_property

from proxy.calls import UNKNOWN_CALL, Call, Source
from proxy.dialects.facts import CallFacts, SlotFacts
from proxy.dialects.message_list import Messages
from proxy.ledger.records import Edit
from proxy.outputs import Place, ToolOutput
from proxy.tokens import CHARACTERS_PER_TOKEN

_LONGEST_KEPT = 200


@dataclass(frozen=True)
class Protections:
    exempt_tools: tuple[str, ...]
    recovered: set[str]
    """The markers that the model has redeemed."""

    def gate(self, call: Call, marker_id: str) -> str:
        """The gate that keeps every component off a text, if there is one."""
        if call is UNKNOWN_CALL:
            return "unknown_call"
        if call.source is Source.INSTRUCTIONS:
            return "instructions"
        if self.exempt_tools and any(fnmatchcase(call.name, pattern) for pattern in self.exempt_tools):
            return "exempt_tool"
        return "kept_verbatim_after_expand" if marker_id in self.recovered else ""


def _kept(name: str) -> Any:
    """What a call says about its output, worked out once for a thread."""

    def read(call: "SentCall") -> object:
        if (value := getattr(call.facts, name)) is None:
            value = getattr(call.whole, name)
            if not isinstance(value, str) or len(value) <= _LONGEST_KEPT:
                setattr(call.facts, name, value)
        return value

    return property(read)


class SentCall(Call):
    messages: Messages
    index: int
    facts: CallFacts
    source, numbers_lines = _kept("source"), _kept("numbers_lines")
    path, label, command = _kept("path"), _kept("label"), _kept("command")

    def __init__(self, messages: Messages, index: int, facts: CallFacts) -> None:
        vars(self).update(id=facts.id, name=facts.name, messages=messages, index=index, facts=facts)

    @property
    def whole(self) -> Call:
        return self.messages[self.index].calls_by_id[self.id]

    @property
    def input(self) -> Mapping[str, Any]:
        return self.whole.input


class Sending(NamedTuple):
    """What the outputs of one request share."""

    messages: Messages
    protections: Protections


class SentOutput(ToolOutput):
    sending: Sending
    slot: SlotFacts
    edit: Edit | None
    caller: tuple[int, CallFacts]

    def __init__(
        self, sending: Sending, place: Place, slot: SlotFacts, edit: Edit | None, caller: tuple[int, CallFacts]
    ) -> None:
        own = self.__dict__
        own["sending"], own["place"], own["slot"], own["edit"], own["caller"] = sending, place, slot, edit, caller
        own["tokens"] = -(-(edit or slot).length // CHARACTERS_PER_TOKEN)
        own["revised"] = edit is not None and edit.revision

    @property
    def text(self) -> str:
        return self.edit.text if self.edit else self.original

    @property
    def original(self) -> str:
        return self.sending.messages[self.place.message].slots[self.place.slot].text

    @cached_property
    def call(self) -> Call:
        return SentCall(self.sending.messages, *self.caller)

    @property
    def is_error(self) -> bool:
        return self.slot.is_error

    @property
    def protected(self) -> bool:
        messages, protections = self.sending
        return bool(protections.gate(self.call, messages.marker_id(*self.place) if protections.recovered else ""))

    @property
    def notes(self) -> dict[Any, Any]:
        if self.edit:
            return self.edit.notes
        if self.slot.notes is None:
            self.slot.notes = {}
        return self.slot.notes
