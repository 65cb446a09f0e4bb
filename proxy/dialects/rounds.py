"""Hidden rounds: how the one message that the client kept turns back into those that the provider saw."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from proxy.dialects.replies import PartKind


class Position(Struct, frozen=True, array_like=True):
    """How much of the client's message comes before. Thinking is counted apart, since clients may drop it."""

    said: int
    thoughts: int


class HiddenCall(Struct, frozen=True):
    id: str
    marker: str
    found: bool
    raw: bytes
    position: Position


class Round(Struct, frozen=True):
    calls: tuple[HiddenCall, ...]
    end: Position | None
    """None when the calls stood beside the client's own, and are answered together with those."""


Answerer = Callable[[HiddenCall], str]
Item = tuple[PartKind, bytes]


def weave(visible: Sequence[Item], rounds: Sequence[Round]) -> list[list[bytes]]:
    """The items of each round, hidden calls back in their places. The client answers the last round."""
    segments: list[list[bytes]] = [[]]
    taken = said = thoughts = 0

    def take_until(position: Position) -> None:
        nonlocal taken, said, thoughts
        for kind, raw in visible[taken:]:
            if said >= position.said and not (kind in ("thought", "blank") and thoughts < position.thoughts):
                return
            taken += 1
            thoughts += kind == "thought"
            said += kind in ("said", "call")
            if kind != "blank":
                segments[-1].append(raw)

    for round_ in rounds:
        for call in round_.calls:
            take_until(call.position)
            segments[-1].append(call.raw)
        if round_.end:
            take_until(round_.end)
            segments.append([])
    segments[-1] += [raw for _, raw in visible[taken:]]
    return segments
