"""What a lever is given and what it answers.

A lever decides; the pipeline records the decision in the ledger and has it applied, also on later requests and under
another preset; the accountant asks what it saved. So only `decide` may read the lever's options.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from msgspec import Struct

from proxy.cachemodel.config import CacheConfig
from proxy.cachemodel.gaps import IdleGaps
from proxy.components.base import Component
from proxy.dialects.conversation import Conversation
from proxy.dialects.draft import Draft
from proxy.ledger.entry import Entry
from proxy.ledger.history import ThreadHistory
from proxy.ledger.store import LedgerRow
from proxy.usage import Rates, Usage

Decision = Any
"""Plain JSON: a bool, number, string, list or dict. It is stored, so its meaning can never change."""
PREAMBLE = -1
"""In place of a message's index: the tools and the system prompt."""


@dataclass(frozen=True, kw_only=True)
class Situation:
    """A request that is about to be sent, and its caller's choices."""

    conversation: Conversation
    headers: Mapping[str, str] = field(repr=False)
    agent: str
    sent_at: float
    main: bool
    """It belongs to a session's main thread."""
    one_shot: bool
    """The agent was given one task, as by `claude -p`."""
    side: bool
    """It is no step of its thread: it asks for a title or a summary, say."""
    compacting: bool
    detached: bool
    """The caller takes it upstream, as with `/compact`."""
    previous: Entry | None
    """The newest record of its thread."""
    read_row: Callable[[Entry], LedgerRow | None]
    """Asks the database about a request's pings."""
    read_rates: Callable[[], Rates | None]
    steps: Sequence[Component]
    cache: CacheConfig
    idle_gaps: IdleGaps
    excluded_tools: Sequence[str]
    recovery: str
    """Whether new threads get the recovery tool: `auto`, `always` or `never`."""


class Offer(Struct, frozen=True, kw_only=True):
    """What a decision means for the components and the planner, which run before it is applied."""

    recovers: bool = False
    """The model can redeem a marker."""
    lifetime: int = 0
    """Seconds for which this request's whole prefix will be cached, where the lever sets that."""
    longest_lifetime: int = 0
    """The longest for which any part of it will be."""

    def __or__(self, other: "Offer") -> "Offer":
        return Offer(
            recovers=self.recovers or other.recovers,
            lifetime=max(self.lifetime, other.lifetime),
            longest_lifetime=max(self.longest_lifetime, other.longest_lifetime),
        )


class Outgoing(Struct, frozen=True, kw_only=True):
    """The request on its way out, with its thread's edits already in the draft."""

    conversation: Conversation
    draft: Draft
    entry: Entry
    history: ThreadHistory


class Effect(Struct, frozen=True, kw_only=True):
    """What applying a decision did."""

    event: str = ""
    """Counted beside the gates."""
    fewer_tokens: Callable[[], Iterable[tuple[int, int]]] = tuple
    """Pairs of a message's index and the tokens taken out of it, negative if added. Called after the reply."""
    left_out: frozenset[str] = frozenset()
    """The tools, and skills as `skill__<name>`, that the client declared and the provider does not get."""
    starts_caching: bool = False
    """The client's own request would not have been cached at all."""


class Receipt(Struct, frozen=True, kw_only=True):
    """What the provider billed for a request, and what is known of the client's own version of it."""

    conversation: Conversation
    entry: Entry
    effect: Effect | None
    usage: Usage
    """Of the first round, which is the request that the client would have sent."""
    tariff: Mapping[str, str]
    """What the reply says about its price, such as `service_tier`."""
    rates: Rates
    """Those of the client's prompt, which may be past a long-context threshold."""
    scale: float
    """The provider's tokens for each of ours."""
    repeated: bool
    """The same request was answered before."""
    hit: bool
    """All of the thread's previous request was read from the cache."""
    rewritten: float
    """Tokens that were written, not read, because we changed history."""
    more_read: float
    """How many more tokens the client's prompt would have had in the part that was read."""
    more_unread: float
    paused: LedgerRow | None
    """The previous request's row, if this is the first to follow it after a pause."""


class Gain(Struct, frozen=True, kw_only=True):
    """What a lever saved besides its `fewer_tokens`, which the accountant prices."""

    usd: float = 0.0
    """Negative for a cost."""
    facts: Mapping[str, Any] = {}
    """Values for fields of the `Outcome`."""


class Lever(Component):
    kind = "request"
    order: ClassVar[int] = 50
    """Levers are applied from the lowest to the highest."""
    per_thread: ClassVar[bool] = False
    """It decides on a thread's first request, for all of them. Any change to the tools or system prompt must."""
    built_in: ClassVar[bool] = False
    """It is asked whatever the pipeline, and cannot be named in one."""
    line: ClassVar[str] = ""
    """The field of `Money` that takes its dollars. With none, it is listed among the preset's steps."""

    @abstractmethod
    def decide(self, situation: Situation) -> Decision | None:
        """None leaves the request alone."""

    def why_not(self, situation: Situation, decision: Decision | None) -> str:
        """The gate to count when nothing was changed."""
        return "thread_began_earlier" if self.per_thread and decision is None else "no_change"

    @classmethod
    def offer(cls, decision: Decision, conversation: Conversation) -> Offer:
        return Offer()

    @classmethod
    @abstractmethod
    def apply(cls, decision: Decision, outgoing: Outgoing) -> Effect | None:
        """Changes the draft, and returns None if there was nothing to change. The same input gives the same bytes."""

    @classmethod
    def saved(cls, receipt: Receipt) -> Gain:
        """Asked after every request, since a decision may pay off on a later one."""
        return Gain()
