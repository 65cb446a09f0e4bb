"""The thread as components see it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from django.utils.functional import cached_property

from proxy.calls import UNKNOWN_CALL, Call
from proxy.components.base import Model, Turn
from proxy.dialects.conversation import Conversation
from proxy.ledger.history import ThreadHistory
from proxy.ledger.records import Edit, Fold, Record
from proxy.outcome import ModelCall
from proxy.outputs import Place, ToolOutput
from proxy.pipeline.sent import Protections, Sending, SentCall, SentOutput
from proxy.tokens import CHARACTERS_PER_TOKEN
from proxy.usage import Rates

_place = lru_cache(8192)(Place)
"""Every request makes one for each earlier output, and a look-up is faster."""


@dataclass(kw_only=True)
class Thread:
    key: str
    window: int | None
    rates: Rates | None
    cached: bool
    cold: bool
    pick_model: Callable[[Literal["incoming", "config"], str | None], Model | None]
    book: Callable[[ModelCall], None]

    conversation: Conversation
    history: ThreadHistory
    new_from: int
    redeemable: bool
    """A marker given now could be redeemed."""
    exempt_tools: tuple[str, ...] = ()
    settled: list[ToolOutput] = field(default_factory=list)
    """The new outputs that have been through every reducer."""

    def model(self, source: Literal["incoming", "config"], name: str | None = None) -> Model | None:
        return self.pick_model(source, name)

    @cached_property
    def protections(self) -> Protections:
        return Protections(self.exempt_tools, self.history.recovered())

    def call_answered(self, index: int, call_id: str) -> Call:
        """The call that a result in this message is for."""
        caller = self.conversation.callers[index].get(call_id)
        return SentCall(self.conversation.messages, *caller) if caller else UNKNOWN_CALL

    @property
    def outputs(self) -> list[ToolOutput]:
        return [*self._sent["output"], *self.settled]

    @property
    def inputs(self) -> list[ToolOutput]:
        return self._sent["input"]

    def take(self, edits: list[Edit], folds: list[Fold] | None = None) -> None:
        """Shows these to the components that run from now on."""
        record = Record(length=0, root="", edits=edits, folds=folds or [])
        self.history = self.history.after([record])
        for name in ("turns", "sizes", *(() if record.revised_from is None else ("_sent",))):
            vars(self).pop(name, None)

    @cached_property
    def _sent(self) -> dict[str, list[ToolOutput]]:
        found: dict[str, list[ToolOutput]] = {"output": [], "input": []}
        conversation, edits, folded = self.conversation, self.history.edits, self.history.folded()
        sending = Sending(conversation.messages, self.protections)
        for index, message, calls in zip(range(self.new_from), conversation.facts, conversation.callers, strict=False):
            if message.compacts:
                found = {"output": [], "input": []}
            for number, slot in enumerate(message.slots) if message.slots and index not in folded else ():
                # Without a call the model may never have read it, so no pointer may name it either.
                if slot.is_payload and (caller := calls.get(slot.call_id)):
                    place = _place(index, number)
                    found[slot.kind].append(SentOutput(sending, place, slot, edits.get(place), caller))
        return found

    @cached_property
    def sizes(self) -> list[int]:
        """The estimated tokens of each message as it is sent."""
        messages = self.conversation.facts
        sizes = [message.estimate for message in messages]
        for (index, number), edit in self.history.edits.items():
            sizes[index] -= (messages[index].slots[number].length - edit.length) // CHARACTERS_PER_TOKEN
        for fold in self.history.folds:
            sizes[fold.start : fold.stop] = [len(fold.text) // CHARACTERS_PER_TOKEN] + [0] * (
                fold.stop - fold.start - 1
            )
        return sizes

    @property
    def tokens(self) -> int:
        return self.conversation.preamble_estimate + sum(self.sizes)

    @cached_property
    def turns(self) -> list[Turn]:
        edits, starts = self.history.edits, {turn.start for turn in self.conversation.replies}
        turns = []
        for index, message in enumerate(self.conversation.messages):
            shown = [(number, slot) for number, slot in enumerate(message.slots) if slot.kind != "input"]
            texts = [edit.text if (edit := edits.get(Place(index, number))) else slot.text for number, slot in shown]
            answers = message.role == "tool" or bool(message.results)
            opens = index in starts or (message.role == "user" and not answers)
            role = "tool" if answers else message.role
            acts = message.compacts or (role == "system" and (message.opaque or not message.said))
            turns.append(Turn(role, message.said or "\n".join(texts), tuple(message.calls), opens, acts))
        for fold in self.history.folds:
            empty = [Turn("user", "")] * (fold.stop - fold.start - 1)
            turns[fold.start : fold.stop] = [Turn("user", fold.text, opens_step=True), *empty]
        return turns
