"""A tool's output, and its place in a conversation."""

from dataclasses import dataclass, field
from typing import NamedTuple

from proxy.calls import Call
from proxy.tokens import estimate_tokens


class Place(NamedTuple):
    """Which text of which message."""

    message: int
    slot: int


@dataclass(frozen=True, slots=True)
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

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.text)
