"""Without our edits a thread would have been compacted sooner. From then on it would have been the smaller one."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from proxy.accounting.differences import OUR_COSTS, Difference, Sizes
from proxy.accounting.past import EarlierUsage
from proxy.levers.base import PREAMBLE
from proxy.pipeline.identity import agent_name
from proxy.pipeline.request import Prepared, Shaped

_LARGEST_WINDOW = 1_000_000
_CLAUDE_CODE_WINDOW, _CLAUDE_CODE_RESERVE = 400_000, 33_000
"""Behind a custom base URL it uses no larger window, whatever the model has."""
_CODEX_WINDOW, _CODEX_SHARE = 272_000, 0.9
_AFTER_COMPACTION = 22_000
"""A typical summary and what the agent then reads again, in tokens."""


def compaction_limit(prepared: Prepared, shaped: Shaped, earlier: EarlierUsage, window: int | None, prompt: int) -> int:
    """The size of prompt at which this thread is compacted."""
    headers, conversation = prepared.request.headers, shaped.conversation
    window = window or _LARGEST_WINDOW
    if prompt > window or "context-1m" in headers.get("anthropic-beta", ""):
        window = max(window, _LARGEST_WINDOW)
    limits = [_agents_limit(agent_name(headers), window), conversation.dialect.compacts_at(conversation)]
    # A thread that has gone on past a limit is not held to it: users can move it, or turn it off.
    passed = earlier.before_previous if prepared.identity.compacting else earlier.previous
    survived = passed.prompt if passed else 0
    return min([window, *(limit for limit in limits if limit and limit > survived)])


def _agents_limit(agent: str, window: int) -> int | None:
    if agent == "claude-cli":
        return min(window, _CLAUDE_CODE_WINDOW) - _CLAUDE_CODE_RESERVE
    return round(min(window, _CODEX_WINDOW) * _CODEX_SHARE) if agent.startswith("codex") else None


class Room(NamedTuple):
    tokens: float
    """The most by which the client's own prompt would be larger than ours. Negative if it would be smaller."""
    gained: float = 0.0
    """What it would have grown by since it was compacted, if it would have been."""


def room_before_compaction(earlier: EarlierUsage, *, limit: int, prompt: int, removed: float, preamble: float) -> Room:
    # The request that crosses the limit is still sent, and the next, which asks for the summary, is as long.
    if (
        min(earlier.before_previous.prompt if earlier.before_previous else prompt, prompt) + removed < limit
        or removed <= 0
    ):
        return Room(max(0, limit - prompt))
    restart = min(preamble + _AFTER_COMPACTION, limit / 2)
    gained = (prompt + removed - limit) % (limit - restart)
    return Room(restart + gained - prompt, gained)


@dataclass
class Delay:
    """How far one thread has come out of step with the client's own, because our edits put off its compaction."""

    lead: list[Difference] = field(default_factory=list)
    """What the client's thread gained between its last compaction and ours, by the line that caused it."""
    _size: int = 0
    _next_lead: list[Difference] = field(default_factory=list)
    _owed: Counter[str] = field(default_factory=Counter)

    def settle(self, sizes: Sizes) -> Mapping[str, float]:
        """What to charge now, by line. Nothing is due before we compact too: the client has paid for a summary."""
        before, self._size = self._size, sum(sizes.client)
        if self._size >= before / 2:
            return {}
        due, self.lead = self._owed, self._next_lead
        self._owed, self._next_lead = Counter(), []
        return due

    def owe(self, sizes: Sizes, *, usd: float, gained: float) -> None:
        """A request cost `usd` more than the client's, which has `gained` o200k tokens since it was compacted."""
        names = {each.line for each in sizes.differences} - set(OUR_COSTS)
        tokens = {name: count for name in names if (count := sizes.removed(name)) > 0}
        shares = {name: count / sum(tokens.values()) for name, count in tokens.items()}
        self._owed.update({name: usd * share for name, share in shares.items()})
        self._next_lead = [Difference(PREAMBLE, name, round(gained * share)) for name, share in shares.items()]
