"""A provider's reply, whatever its wire format."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from proxy.calls import Call
from proxy.dialects.spans import Json
from proxy.dialects.sse import Event
from proxy.usage import Billed

PartKind = Literal["thought", "said", "call", "hidden", "blank"]
"""`hidden` is a call of the recovery tool. `blank` is an empty text, which clients drop."""


class Part(NamedTuple):
    kind: PartKind
    value: Json
    call: Call | None = None


@dataclass(frozen=True)
class Reply(Billed):
    """One round: the answer to one call upstream."""

    document: Json = field(default_factory=dict)
    """As the provider would have sent it without streaming."""
    parts: list[Part] = field(default_factory=list)
    compacted: bool = False
    """The provider summarised the history on the way, so `usage` may not be that of the prompt that was sent."""
    cleared_results: int = 0
    """How many of the oldest tool results the provider left out of the prompt."""
    stop_reason: str = ""
    wants_results: bool = False
    """It stopped in order to have its calls answered."""
    unreported: str | None = None
    """What the model had written, if its stream was left or cut before the provider counted that."""

    def of_kind(self, *kinds: PartKind) -> list[Part]:
        return [part for part in self.parts if part.kind in kinds]

    @property
    def visible(self) -> list[Json]:
        return [part.value for part in self.parts if part.kind != "hidden"]


class Stream(ABC):
    """Joins the streams of one or more rounds into the one that the client sees.

    Until a hidden call appears, every event goes out as it came.
    """

    hides_usage = False
    """We asked for the usage, and the client did not."""

    def __init__(self, *, hide: bool) -> None:
        self.hide = hide
        self.diverged = False
        self.round = 0
        self.start_round()

    def start_round(self) -> None:
        self.round += 1
        self.ended = False
        self.failed = False
        self.closing: list[Event] = []
        """The events that end a message. They wait until it is known that no round follows."""
        self.trailing: list[Event] = []

    @abstractmethod
    def forward(self, event: Event) -> bytes:
        """What the client gets now."""

    @abstractmethod
    def document(self) -> Json:
        """This round so far, in the form of a whole reply."""

    @abstractmethod
    def generated(self) -> str:
        """All that the model has written in this round: text, thinking and the arguments of calls."""

    @abstractmethod
    def rewritten_closing(self, whole: Json, notice: str) -> bytes:
        """Ends a message that had a hidden call in it. `whole` is that message, and `notice` its last text."""

    def take_closing(self) -> list[Event]:
        closing, self.closing = self.closing, []
        return closing

    def held(self) -> bytes:
        """The closing events as they came, and whatever came after them."""
        events, self.trailing = [*self.take_closing(), *self.trailing], []
        return b"".join(event.raw for event in events)


def count(usage: object, *path: str) -> int:
    """A token count, or 0 where a provider sent none or nonsense."""
    value = usage
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return int(value) if isinstance(value, int | float) and 0 <= value < 1 << 31 else 0


def of_type(prefix: str | tuple[str, ...], values: object) -> list[Json]:
    objects = (value for value in values if isinstance(value, dict)) if isinstance(values, list) else ()
    return [value for value in objects if str(value.get("type")).startswith(prefix)]
