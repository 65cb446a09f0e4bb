"""Runs the proxy's own reducers and planner on a thread that grows, without a request body ever being built."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import cast

from bench.history.recording import ReadMessage
from proxy.calls import UNKNOWN_CALL, Call
from proxy.components.base import Reducer, Reviser
from proxy.dialects.conversation import Conversation
from proxy.dialects.messages import Message
from proxy.ledger.history import ThreadHistory
from proxy.ledger.records import Edit, Fold
from proxy.outputs import Place, ToolOutput
from proxy.pipeline.planner import Planner, Revisions
from proxy.pipeline.reduce import reduce_new
from proxy.pipeline.trace import StepTrace
from proxy.pipeline.view import Thread
from proxy.pipeline.watchdog import Work
from proxy.tokens import CHARACTERS_PER_TOKEN
from proxy.usage import Rates


@dataclass
class _Messages:
    """As much of a request as the reducers and the planner look at."""

    preamble_estimate: int
    messages: list[Message] = field(default_factory=list)
    raws: list[bytes] = field(default_factory=list)
    replies: Sequence[range] = ()

    def raw(self, index: int) -> bytes:
        return self.raws[index]


class GrowingThread(Thread):
    """Keeps up to date what a `Thread` works out afresh for each request."""

    def __init__(
        self, *, key: str, head: int, window: int | None, redeemable: bool, exempt_tools: tuple[str, ...]
    ) -> None:
        self._messages = _Messages(head)
        self.edits: dict[Place, Edit] = {}
        super().__init__(
            key=key,
            window=window,
            rates=None,
            cached=True,
            cold=False,
            pick_model=lambda source, name: None,
            book=lambda call: None,
            conversation=cast(Conversation, self._messages),
            history=ThreadHistory(self.edits),
            new_from=0,
            redeemable=redeemable,
            exempt_tools=exempt_tools,
        )
        self.sizes, self._sent = [], {"output": [], "input": []}
        self._calls: list[dict[str, Call]] = []
        self.removed: defaultdict[int, int] = defaultdict(int)
        """By message, the o200k tokens that our edits took out, less those that the model asked back."""
        self.all_removed = 0
        self.messages = self._messages.messages
        self._revisions = Revisions(rent={}, anchor=None)
        self._open_calls: dict[str, Call] = {}
        self._asked_back: list[str] = []

    def append(self, read: Iterable[ReadMessage]) -> None:
        for message, raw in read:
            if message.role == "assistant":
                goes_on = self.messages and self.messages[-1].role == "assistant"
                self._open_calls = (self._open_calls if goes_on else {}) | message.calls_by_id
            self._calls.append({} if message.by_program and message.role != "assistant" else self._open_calls)
            self.messages.append(message)
            self._messages.raws.append(raw)
            self.sizes.append(message.estimate)

    def call_answered(self, index: int, call_id: str) -> Call:
        return self._calls[index].get(call_id, UNKNOWN_CALL)

    def edit(
        self,
        reducers: Sequence[Reducer],
        revisers: Sequence[Reviser],
        *,
        rates: Rates | None,
        cold: bool,
        lifetime: int,
        marks_only: bool,
    ) -> int | None:
        """One request's edits. If history was changed, returns the message from which the cache is written again."""
        self.rates, self.cold = rates, cold
        traces: dict[str, StepTrace] = defaultdict(StepTrace)
        edits: list[Edit] = []
        _drive(reduce_new(self, reducers, traces, edits))
        self.take(edits)
        before = self._revisions
        self._revisions = Revisions(rent=before.rent, anchor=before.anchor)
        planner = Planner(
            thread=self,
            revisions=self._revisions,
            refusal="",
            marks_only=marks_only,
            anchor=before.anchor,
            lifetime=lifetime,
        )
        _drive(planner.plan(revisers, traces))
        return planner.rewrite_start(min(changed)) if (changed := self._revisions.messages) else None

    def sent(self) -> None:
        """All that has been appended is history from now on."""
        for index in range(self.new_from, len(self.messages)):
            for number, slot in enumerate(self.messages[index].slots):
                if slot.is_payload and (call := self.call_answered(index, slot.call_id)) is not UNKNOWN_CALL:
                    place, protected = Place(index, number), bool(self.protections.gate(call, slot.marker_id))
                    shown = ToolOutput(self._text(place), call, slot.text, slot.is_error, "", place, protected)
                    self._sent[slot.kind].append(shown)
        self.new_from, self.settled = len(self.messages), []

    def take(self, edits: list[Edit], folds: list[Fold] | None = None) -> None:
        """Only a step that calls a model makes folds, and none does in a replay."""
        vars(self).pop("turns", None)
        for edit in edits:
            index, earlier = edit.place.message, self.edits.get(edit.place)
            slot = self.messages[index].slots[edit.place.slot]
            self._remove(index, (earlier or slot).tokens - edit.tokens)
            self.sizes[index] -= (len((earlier or slot).text) - len(edit.text)) // CHARACTERS_PER_TOKEN
            self.edits[edit.place] = edit
            if edit.revision:
                self._show(edit.place, text=edit.text, revised=True)

    def recover(self, quoted: Iterable[str]) -> tuple[int, bool]:
        """The o200k tokens that a model must ask back to see these lines, and whether it is still left blind."""
        places = {place for line in quoted if self.edits and (place := self._hiding(line))}
        redeemable = [place for place in places if "<<cg:" in self.edits[place].marker]
        tokens = 0
        for place in redeemable:
            slot = self.messages[place.message].slots[place.slot]
            tokens += slot.tokens
            self._asked_back.append(slot.text)
            self.protections.recovered.add(slot.marker_id)
            self._show(place, protected=True)
        self._remove(len(self.messages), -tokens)
        return tokens, len(redeemable) < len(places)

    def _hiding(self, line: str) -> Place | None:
        """The newest output that held a line which is no longer in view."""
        holder = None
        for index in reversed(range(len(self.messages))):
            message = self.messages[index]
            for number, slot in enumerate(message.slots):
                if line in slot.text:
                    if line in self._text(Place(index, number)):
                        return None
                    holder = holder or (Place(index, number) if slot.kind == "output" else None)
            if line in message.said:
                return None
        return None if any(line in text for text in self._asked_back) else holder

    def _text(self, place: Place) -> str:
        return (self.edits.get(place) or self.messages[place.message].slots[place.slot]).text

    def _remove(self, message: int, tokens: int) -> None:
        self.removed[message] += tokens
        self.all_removed += tokens

    def _show(self, place: Place, **changes: str | bool) -> None:
        for shown in (*self._sent.values(), self.settled):
            at = bisect_left(shown, place, key=lambda each: each.place)
            if at < len(shown) and shown[at].place == place:
                shown[at] = replace(shown[at], **changes)  # type: ignore[arg-type]


def _drive(work: Work[None]) -> None:
    """With no deadlines. As in the proxy, a component that fails loses its own edit."""
    answer: object = None
    with suppress(StopIteration):
        while True:
            task = work.send(answer)
            try:
                answer = task.call()
            except Exception as error:
                answer = error
