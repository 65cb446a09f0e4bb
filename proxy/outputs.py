"""A tool's output, and its place in a conversation."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from proxy.calls import Call
from proxy.tokens import estimate_tokens

Note = TypeVar("Note")


class Place(NamedTuple):
    """Which text of which message."""

    message: int
    slot: int


@dataclass(frozen=True)
class ToolOutput:
    text: str
    """As it stands: after earlier components if it is new, as the model was sent it otherwise."""
    call: Call
    original: str = ""
    """As the client sent it."""
    is_error: bool = False
    marker: str = ""
    """Brings back the whole original. A lossy rewrite puts it where the gap is, or has it appended."""
    place: Place = field(default=Place(0, 0))
    protected: bool = False
    """Never to be removed: instructions, an exempt tool's output, or text that the model asked back."""
    revised: bool = False
    """Already replaced by a change of history."""
    notes: dict[Any, Any] = field(default_factory=dict, init=False, compare=False, repr=False)
    tokens: int = field(init=False, compare=False)
    """Estimated. Unlike an earlier output's text, it is known without parsing."""

    def __post_init__(self) -> None:
        vars(self)["tokens"] = estimate_tokens(self.text)

    def noted(self, derive: Callable[[str, str], Note]) -> Note:
        """`derive(text, original)`, worked out once for a thread. It is for something small, such as a hash."""
        notes = self.notes
        if derive not in notes:
            notes[derive] = derive(self.text, self.original)
        note: Note = notes[derive]
        return note
