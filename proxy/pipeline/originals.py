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
    def _places(self) -> dict[str, tuple[int, int]]:
        places = ((at, number) for at, facts in enumerate(self._messages.facts) for number in range(len(facts.slots)))
        return {self._messages.marker_id(*place): place for place in places}

    def find(self, marker_id: str) -> str | None:
        for fold in (*self._history.folds, *self._history.past_folds) if marker_id else ():
            if asked_id(fold.marker) == marker_id:
                return transcript(self._messages[fold.start : fold.stop])
        place = self._places.get(marker_id)
        return self._messages[place[0]].slots[place[1]].text if place else None

    def answer(self, call: HiddenCall) -> str:
        return (self.find(call.marker) if call.found else None) or GONE
