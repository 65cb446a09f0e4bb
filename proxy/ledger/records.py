"""What the ledger stores. This is a stored format: a field may be added, with a default, but never changed."""

from typing import Any

from django.utils.functional import cached_property
from msgspec import Struct, field

from proxy.dialects.rounds import Round
from proxy.dialects.spans import loads
from proxy.outcome import Arm
from proxy.outputs import Place
from proxy.tokens import count_tokens


class ThreadSettings(Struct, frozen=True, omit_defaults=True):
    """Decided on a thread's first request, and applied to the client's tools and system prompt on every later one."""

    opened: bool = False
    """False for a thread first seen in mid-conversation."""
    decisions: dict[str, Any] = field(default_factory=dict)
    """By lever."""
    experiment: str = ""
    arm: Arm = ""


class Replacement(Struct, dict=True, omit_defaults=True):
    encoded: bytes
    """The new text as a JSON string, which is how it is sent."""
    shares: dict[str, int]
    """Characters that each component removed, markers apart."""
    marker: str

    @cached_property
    def text(self) -> str:
        return str(loads(self.encoded))

    # These decode the text for themselves, so that it is kept only once a component has read it.
    @cached_property
    def length(self) -> int:
        return len(loads(self.encoded))

    @cached_property
    def tokens(self) -> int:
        return count_tokens(loads(self.encoded))

    @cached_property
    def notes(self) -> dict[Any, Any]:
        """See `ToolOutput.noted`."""
        return {}

    @cached_property
    def marker_tokens(self) -> int:
        return count_tokens(self.marker) * str(loads(self.encoded)).count(self.marker) if self.marker else 0


class Edit(Replacement):
    place: Place
    revision: bool = False
    """It changed a text that had already been sent."""
    details: dict[str, str] = field(default_factory=dict)
    """By component, a finer name for what it did, such as the filter that acted."""


class Fold(Replacement):
    """Whole messages, replaced by one."""

    start: int
    stop: int


class Preamble(Struct, frozen=True, array_like=True):
    """Checksums, to tell what a cache miss was due to."""

    tools: int = 0
    system: int = 0
    attribution: int = 0


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What one request added to its thread or, with `reply`, what the answer to it did."""

    length: int
    """How many messages the request had."""
    root: str
    parent: bytes = b""
    """The secret of the record before. A path follows these, so a record written later never joins it."""
    reply: bool = False
    thread: str = ""
    settings: ThreadSettings = field(default=ThreadSettings(), name="head")
    model: str = ""
    bound_model: bool = False
    bound_turns: list[int] = field(default_factory=list)
    """Where turns start whose thinking is, or may be, signed against all before it."""
    bound_before: bool = False
    """An earlier record has `bound_turns`. That one may expire before this one does."""
    lifetime: int = 0
    """The longest that the provider was ever asked to cache this thread, in seconds."""
    decisions: dict[str, Any] = field(default_factory=dict)
    """By lever, for this request alone."""
    preamble: Preamble = Preamble()
    new_from: int = 0
    rewritten: bool = False
    """The client itself changed the thread's history."""
    edits: list[Edit] = field(default_factory=list)
    folds: list[Fold] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)
    rent: dict[str, float] = field(default_factory=dict)
    """By reviser: the dollars that keeping its candidates has cost since it last acted."""
    anchor: int | None = None
    """The last message that a revision changed."""

    @property
    def changes_request(self) -> bool:
        """Whether the provider reads something else than it would without this record."""
        return bool(self.edits or self.folds or (not self.parent and self.settings.decisions))

    @property
    def all_decisions(self) -> dict[str, Any]:
        return self.settings.decisions | self.decisions

    @property
    def revised_from(self) -> int | None:
        changed = [edit.place.message for edit in self.edits if edit.revision] + [fold.start for fold in self.folds]
        return min(changed, default=None)


class SessionNote(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a session's next request may need, should the client have changed its history by then."""

    settings: ThreadSettings = field(name="head")
    thread: str
    link: bytes
    first: bytes
    landmarks: list[bytes]
    """Digests of the newest messages."""
    bound: bool = False
    compacting: bool = False
