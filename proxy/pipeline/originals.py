"""The text behind a marker, found in the very request that the model is answering."""

from django.utils.functional import cached_property

from proxy.dialects.conversation import Conversation
from proxy.dialects.messages import Message
from proxy.dialects.rounds import HiddenCall
from proxy.dialects.spans import dumps
from proxy.ledger.history import ThreadHistory
from proxy.markers import GONE, asked_id


def transcript(messages: list[Message]) -> str:
    """The original of a folded span. Recovered text is replayed from this, so its form can never change."""
    lines = []
    for message in messages:
        lines += [f"[{message.role}] {message.words}"] if message.words else []
        lines += [f"[call {call.name}] {dumps(call.input).decode()}" for call in message.calls]
        lines += [f"[result] {slot.text}" for slot in message.slots if slot.kind == "output"]
    return "\n".join(lines)


class Originals:
    def __init__(self, conversation: Conversation, history: ThreadHistory) -> None:
        self._messages, self._history = conversation.messages, history

    @cached_property
    def _texts(self) -> dict[str, str]:
        return {slot.marker_id: slot.text for message in self._messages for slot in message.slots}

    def find(self, marker_id: str) -> str | None:
        for fold in (*self._history.folds, *self._history.past_folds) if marker_id else ():
            if asked_id(fold.marker) == marker_id:
                return transcript(self._messages[fold.start : fold.stop])
        return self._texts.get(marker_id)

    def answer(self, call: HiddenCall) -> str:
        return (self.find(call.marker) if call.found else None) or GONE
