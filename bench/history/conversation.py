"""A recorded conversation, in the one form that every reader gives."""

import math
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
    """The provider's id for the reply. Some gateways give one id to many replies, and some files record none."""
    digest: str = ""
    """Made from the reply itself, and the same in every copy of it. It stands in for an id that is of no use."""
    billed: Billed = field(default_factory=Billed)
    copied: bool = False
    """It was paid for in another conversation, which this one resumes or branches from."""
    signs: set[int] = field(default_factory=set, compare=False, repr=False)
    """Hashes by which a copy is known: the turn is one if an earlier turn left any of them."""
    leaves: set[int] = field(default_factory=set, compare=False, repr=False)
    """What it leaves for later turns, where that is not its `signs`."""
    preamble: Json | None = field(default=None, repr=False)
    """A request body with the tools, system prompt and listings that it carried, where those were recorded."""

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
    one_shot: bool = False
    """The agent was given one task, as by `claude -p` or `codex exec`."""
    folder: str = ""
    """The last name of the working folder, which is what the proxy files a request under."""
    repository: str = ""
    """The name of the repository that the folder is a checkout of, where the transcript tells."""
    system: str = ""
    tools: list[Json] = field(default_factory=list)
    """Empty where they were not recorded, as in every transcript."""
    messages: list[Json] = field(default_factory=list, repr=False)
    turns: list[Turn] = field(default_factory=list, repr=False)

    @property
    def project(self) -> str:
        return self.repository or self.folder

    def exchanges(self) -> Iterator[tuple[Turn, list[Json], list[Json]]]:
        """Each turn, what the agent added to the history before it, and the reply."""
        end = 0
        limits = [*(turn.upto for turn in self.turns[1:]), len(self.messages)]
        for turn, limit in zip(self.turns, limits, strict=False):
            added, end = self.messages[end : turn.upto], turn.upto
            while end < limit and from_model(self.messages[end]) and (self.dialect == "responses" or end == turn.upto):
                end += 1
            yield turn, added, self.messages[turn.upto : end]


@dataclass(frozen=True, kw_only=True)
class OwnTotal:
    """What the agent itself says that a session, or one thread of it, used between two times."""

    agent: str
    session: str
    subagent: str | None = None
    """None for all of the session's threads."""
    since: float = -math.inf
    until: float = math.inf
    tokens: int
    usd: float | None = None


def from_model(message: Json) -> bool:
    kind = str(message.get("type"))
    return message.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call")
