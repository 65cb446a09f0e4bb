"""A provider's reply, whatever its wire format."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from proxy.components.calls import Call
from proxy.dialects.spans import Json
from proxy.dialects.sse import Event
from proxy.usage import Usage

PartKind = Literal["thought", "said", "call", "hidden", "blank"]
"""`hidden` is a call of the recovery tool. `blank` is an empty text, which clients drop."""


class Part(NamedTuple):
    kind: PartKind
    value: Json
    call: Call | None = None


class Pass(NamedTuple):
    """One run of a model. With no name, it is the model that was asked."""

    model: str
    usage: Usage


@dataclass
class Reply:
    """One round: the answer to one call upstream."""

    document: Json = field(default_factory=dict)
    """As the provider would have sent it without streaming."""
    parts: list[Part] = field(default_factory=list)
    usage: Usage | None = None
    """Of the pass in which the model that answered read the request."""
    other_passes: list[Pass] = field(default_factory=list)
    """What else is billed: further steps after a server tool, an advisor, a compaction, a model that declined."""
    fallback: str = ""
    """The model that answered in place of the one that was asked."""
    compacted: bool = False
    """The provider summarised the history on the way, so `usage` may not be that of the prompt that was sent."""
    cleared_results: int = 0
    """How many of the oldest tool results the provider left out of the prompt."""
    stop_reason: str = ""
    wants_results: bool = False
    """It stopped in order to have its calls answered."""
    tariff: dict[str, str] = field(default_factory=dict)
    """What the provider says about the price, such as `speed` and `service_tier`."""

    def of_kind(self, *kinds: PartKind) -> list[Part]:
        return [part for part in self.parts if part.kind in kinds]

    @property
    def passes(self) -> list[Pass]:
        return [Pass(self.fallback, self.usage), *self.other_passes] if self.usage else []

    @property
    def visible(self) -> list[Json]:
        return [part.value for part in self.parts if part.kind != "hidden"]


class Stream(ABC):
    """Joins the streams of one or more rounds into the one that the client sees.

    Until a hidden call appears, every event goes out as it came.
    """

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
    def rewritten_closing(self, whole: Json, notice: str) -> bytes:
        """Ends a message that had a hidden call in it. `whole` is that message, and `notice` its last text."""

    def take_closing(self) -> list[Event]:
        closing, self.closing = self.closing, []
        return closing

    def held(self) -> bytes:
        """The closing events as they came, and whatever came after them."""
        events, self.trailing = [*self.take_closing(), *self.trailing], []
        return b"".join(event.raw for event in events)


def count(usage: Json, *path: str) -> int:
    """A token count, or 0 where a provider sent none or nonsense."""
    value: object = usage
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, int) and 0 <= value < 1 << 31 else 0


def of_type(prefix: str, values: object) -> list[Json]:
    objects = (value for value in values if isinstance(value, dict)) if isinstance(values, list) else ()
    return [value for value in objects if str(value.get("type")).startswith(prefix)]


def inclusive_usage(usage: Json, prompt: str, output: str) -> Usage | None:
    """OpenAI's form, where the input count includes what was read from and written to the cache."""
    read = count(usage, f"{prompt}_details", "cached_tokens")
    written = count(usage, f"{prompt}_details", "cache_write_tokens")
    found = Usage(max(0, count(usage, prompt) - read - written), read, written, 0, count(usage, output))
    return found if found != Usage() else None


def tariff_of(source: Json) -> dict[str, str]:
    names = ("speed", "service_tier", "inference_geo")
    return {name: value for name in names if isinstance(value := source.get(name), str)}
