"""What the components that call a model share: which model, whether it pays, and the record of each call."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Annotated, Generic, Literal, TypeVar

from cachetools import LRUCache
from pydantic import Field, PositiveInt

from proxy.components.base import Component, Declined, Model, Rewrite, ThreadView
from proxy.options import Duration, Options
from proxy.tokens import CHARACTERS_PER_TOKEN, estimate_tokens

LONGEST_CALL_SECONDS = 600
UNKNOWN_WINDOW = 32_768
TASK_CHARACTERS = 1500

Value = TypeVar("Value")


class Memory(Generic[Value]):
    """A bounded cache whose every entry belongs to one thread, and so to one tenant."""

    def __init__(self, capacity: int, size: Callable[[Value], int] = lambda _: 1) -> None:
        self._entries: LRUCache[Hashable, Value] = LRUCache(capacity, size)
        self._size = size
        self._lock = threading.Lock()

    def get(self, thread: ThreadView, key: Hashable = None) -> Value | None:
        with self._lock:
            return self._entries.get((thread.key, key))

    def put(self, thread: ThreadView, key: Hashable, value: Value) -> None:
        if self._size(value) <= self._entries.maxsize:
            with self._lock:
                self._entries[thread.key, key] = value

    def forget(self, thread: ThreadView, key: Hashable = None) -> None:
        with self._lock:
            self._entries.pop((thread.key, key), None)


_timed_out: Memory[int] = Memory(1000)
"""The length of each thread when a call last timed out on it."""


class ModelChoice(Options):
    source: Literal["incoming", "config"] = "incoming"
    """`incoming`: the request's own endpoint and key. `config`: the server's cheap model."""
    model: str | None = None
    """Another model on that source."""


class AsksModel(Component):
    """Mixed into a component that pays a model to shorten text."""

    gates = {
        "no_model": "No model could be called for this request",
        "over_model_context": "The text was too long for the model that it would ask",
        "economic_gate": "The model call would have cost more than it saved",
        "economic_gate_unpriced": "A model has no known price, so the call could not be weighed",
        "timeout": "The model did not answer in time",
        "error": "The step or its model call failed",
        "reply_truncated": "The model's answer was cut off",
        "no_usable_reply": "The model's answer was not drawn from the text",
        "acceptance_check:error_lost": "The model's answer left out an error",
        "acceptance_check:identifier_invented": "The model's answer made up a name or a number",
        "acceptance_check:identifier_lost": "The model's answer left out a name that the task uses",
        "acceptance_check:too_little_saved": "The model's answer was hardly shorter",
    }

    model: ModelChoice = ModelChoice()
    model_max_input_tokens: PositiveInt | None = None
    """The largest prompt. Unset: what the model's window leaves, taking an unknown window as 32,768."""
    economic_gate: bool = True
    """Call only when the expected saving exceeds the cost of the call."""
    expected_turns: PositiveInt = 30
    """How many later requests the gate expects to carry the text."""
    timeout_seconds: Annotated[Duration, Field(gt=0, le=LONGEST_CALL_SECONDS)] = LONGEST_CALL_SECONDS
    """Shortens the server's deadline for one call."""

    @property
    def deadline(self) -> float:
        return self.timeout_seconds + super().deadline

    def pick(self, thread: ThreadView) -> Model | None:
        return thread.model(self.model.source, self.model.model)

    def fits(self, model: Model, *, prompt: int, reply: int) -> bool:
        return prompt <= (self.model_max_input_tokens or (model.window or UNKNOWN_WINDOW) - reply)

    def unprofitable(
        self, thread: ThreadView, model: Model, *, removed: float, unsent: bool, prompt: float, reply: float
    ) -> Declined | None:
        """The economic gate, on token counts. Text that is `unsent` also saves its write to the cache."""
        if not self.economic_gate:
            return None
        if thread.rates is None or model.rates is None:
            return Declined("economic_gate_unpriced")
        rates = thread.rates
        first, later = (rates.cache_write, rates.cache_read) if thread.cached else (rates.input, rates.input)
        saving = removed * ((first if unsent else later) + self.expected_turns * later)
        cost = prompt * model.rates.input + reply * model.rates.output
        return None if saving > cost else Declined("economic_gate")

    def consult(
        self,
        thread: ThreadView,
        model: Model,
        *,
        system: str,
        prompt: str,
        max_tokens: int,
        before: str,
        judge: Callable[[str], Rewrite | Declined],
        escalated: bool = False,
    ) -> Rewrite | Declined:
        """Makes one call and books it, whatever comes of it. `judge` turns the reply into what replaces `before`."""
        length = len(thread.turns)
        if _timed_out.get(thread) == length:
            return Declined("deadline")
        answer = model.ask(
            component=self.name, system=system, prompt=prompt, max_tokens=max_tokens, timeout=self.timeout_seconds
        )
        call = replace(answer.call, candidate_tokens=estimate_tokens(before), before=before, cold=thread.cold)
        if call.rejection == "timeout":
            _timed_out.put(thread, None, length)
        result: Rewrite | Declined = Declined(call.rejection or "reply_truncated")
        if not (call.rejection or answer.truncated):
            result = judge(answer.text)
        if isinstance(result, Rewrite):
            saved = call.candidate_tokens - estimate_tokens(result.text)
            call = replace(call, accepted=True, saved_tokens=saved, after=result.text)
        else:
            call = replace(call, rejection=result.gate, summary=answer.text)
        thread.book(replace(call, escalated=escalated))
        return result


def clip(text: str, characters: int) -> str:
    """Both ends of a long text."""
    half = characters // 2
    return text if len(text) <= characters else f"{text[:half]}\n[…]\n{text[len(text) - half :]}"


def reply_room(text: str) -> int:
    """`max_tokens` for a shorter form of `text`, with room for a model that reasons first."""
    return min(len(text) // CHARACTERS_PER_TOKEN + 1024, 8192)


def spoken(thread: ThreadView) -> list[tuple[str, str]]:
    """The role and words of each message that holds no tool result, oldest first."""
    results = {output.place.message for output in thread.outputs}
    last_reply = max((index for index, turn in enumerate(thread.turns) if turn.role == "assistant"), default=-1)
    return [
        (turn.role, turn.text)
        for index, turn in enumerate(thread.turns[: last_reply + 1])
        if turn.role in ("user", "assistant") and turn.text and index not in results
    ]


def task(thread: ThreadView, recent: int) -> str:
    """What the user last asked for, and the `recent` things that the agent said."""
    said = spoken(thread)
    # Agents put their boilerplate first and the user's prompt last.
    asked = [text[-TASK_CHARACTERS:] for role, text in said if role == "user"][-1:]
    notes = [clip(text, TASK_CHARACTERS // 2) for role, text in said if role == "assistant"]
    return "\n\n".join([*asked, *(notes[-recent:] if recent else [])])
