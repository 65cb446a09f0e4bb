"""A recorded conversation, in the one form that every reader gives."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from bench.simulator.exchange import Dialect
from bench.simulator.replies import Json
from proxy.usage import Billed, Usage


@dataclass(kw_only=True)
class Turn:
    """One request. It carried `messages[:upto]`, and its reply begins at `messages[upto]`."""

    upto: int
    at: float
    """Seconds since the epoch."""
    model: str
    id: str = ""
    """The provider's id for the reply or, where none was recorded, one made from the reply itself."""
    billed: Billed = field(default_factory=Billed)
    copied: bool = False
    """It was paid for in another conversation, which this one resumes or branches from."""

    @property
    def usage(self) -> Usage | None:
        """Of the model that answered, reading this request. `billed` has any other passes."""
        return self.billed.usage


@dataclass(kw_only=True)
class Conversation:
    """One thread from its start, or from a compaction, to its end or the next compaction."""

    name: str
    dialect: Dialect
    agent: str
    session: str
    subagent: str = ""
    project: str = ""
    system: str = ""
    tools: list[Json] = field(default_factory=list)
    """Empty where they were not recorded, as in every transcript."""
    messages: list[Json] = field(default_factory=list, repr=False)
    turns: list[Turn] = field(default_factory=list, repr=False)

    def exchanges(self) -> Iterator[tuple[Turn, list[Json], list[Json]]]:
        """Each turn, what the agent added to the history before it, and the reply."""
        end = 0
        limits = [*(turn.upto for turn in self.turns[1:]), len(self.messages)]
        for turn, limit in zip(self.turns, limits, strict=False):
            added, end = self.messages[end : turn.upto], turn.upto
            while end < limit and from_model(self.messages[end]) and (self.dialect == "responses" or end == turn.upto):
                end += 1
            yield turn, added, self.messages[turn.upto : end]


def from_model(message: Json) -> bool:
    kind = str(message.get("type"))
    return message.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call")
