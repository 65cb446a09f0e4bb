"""All that the proxy reports about one call upstream."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from proxy.declarations import Inventory
from proxy.savings import Savings
from proxy.usage import Charge, Rates, Usage

Kind = Literal["request", "ping", "manual_ping", "model_call"]
"""Only `request` is traffic. `model_call` carries calls that a component finished after its request had ended."""
Accounting = Literal["complete", "estimated", "partial", "missing"]
CacheMiss = Literal["hit", "cold_start", "ttl_expiry", "prefix_change", "unknown"]
CacheMissDetail = Literal["", "tools_changed", "system_changed", "attribution_block", "history_changed", "revision"]
"""What changed, for a `prefix_change`. `revision` is our own doing. `attribution_block` is Claude Code's first system
block, which some gateways do not ignore: CLAUDE_CODE_ATTRIBUTION_HEADER=0 leaves it out."""
Uncompressed = Literal[
    "",
    "bypassed",
    "no_messages",
    "no_tool_output",
    "no_candidate",
    "cache_frozen",
    "bound_thread",
    "found_nothing",
    "reverted",
]
"""Why nothing was removed from a request; empty when something was."""
CacheTtl = Literal["ephemeral_5m", "ephemeral_1h", "none"]
Arm = Literal["", "control", "treatment"]


@dataclass(frozen=True, kw_only=True)
class Parameters:
    """What the client asked for. None is unset, which is not zero."""

    reasoning_effort: str = ""
    thinking_mode: str = ""
    thinking_budget: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    stream: bool = False
    tool_choice: str = ""
    tools: int = 0
    system_blocks: int = 0
    cache_bp_system: int = 0
    cache_bp_tools: int = 0
    cache_bp_messages: int = 0
    cache_bp_blocks: int = 0


@dataclass(frozen=True, kw_only=True)
class Money(Savings):
    """Dollars, fixed when the request ends.

    baseline_cost_usd - cost_usd = the components' saved_usd - marker_usd - expand_tool_usd - recovery_usd - rewrite_usd

    The lines of `Savings` are outside that baseline, and are added to it.
    """

    rates: Rates
    passes: tuple[tuple[Usage, Rates], ...] = ()
    """Each run of a model that was billed, at its own rates. If empty, all was billed at `rates`."""
    cost_usd: float
    """What the provider billed, hidden rounds and fees included."""
    fees_usd: float = 0.0
    """The part of that which is not for tokens."""
    baseline_cost_usd: float
    """What the client's own messages would have cost."""
    marker_usd: float = 0.0
    expand_tool_usd: float = 0.0
    recovery_usd: float = 0.0
    """Hidden rounds, and carrying recovered text on later turns."""
    rewrite_usd: float = 0.0
    """Cache writes that a change of history forced."""
    declaration_rate: float | None = None
    """What this request paid for each o200k token that stands before its messages."""

    @classmethod
    def of(cls, charge: Charge) -> "Money":
        """The cost, with no saving claimed."""
        return cls(
            rates=charge.rates,
            passes=charge.passes,
            cost_usd=charge.usd,
            fees_usd=charge.fees_usd,
            baseline_cost_usd=charge.usd,
        )


class ComponentRun(Struct, frozen=True, kw_only=True):
    """One component's part in one request: what it did now, and what its earlier edits still save.

    A request makes dozens, and a struct is made ten times as fast as a frozen dataclass.
    """

    component: str
    kind: str = ""
    """`lossless`, `offload`, `history` or `request`."""
    acted: bool = False
    """The request is smaller by it, through a new edit or a replayed one."""
    mutated: bool = False
    """It changed something anew on this request."""
    reverted: bool = False
    skipped: bool = False
    """It was offered nothing."""
    saved_gross: int = 0
    saved_unique: int = 0
    saved_usd: float = 0.0
    duration_ms: float = 0.0
    err: str = ""
    gates: Mapping[str, int] = {}
    """Why candidates were declined, and named events, with counts."""
    details: Mapping[str, int] = {}
    """Counts by `Declined.detail`. May hold the user's text: for memory only."""
    saved_by_detail: Mapping[str, tuple[int, int]] = {}
    """Gross and unique tokens, by `Rewrite.detail`."""
    discarded: bool = False
    """It made an edit that was not sent, because the ledger could not take it or already held another."""


@dataclass(frozen=True, kw_only=True)
class TextChange:
    """One text rewritten anew on this request, not yet redacted."""

    path: str
    before: str = field(repr=False)
    after: str = field(repr=False)
    before_tokens: int
    after_tokens: int
    components: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class ModelCall:
    """A call that a component made to a model. The three texts are content, not yet redacted."""

    component: str
    model: str
    usage: Usage = field(default_factory=Usage)
    cost_usd: float | None = None
    latency_ms: float = 0.0
    candidate_tokens: int = 0
    saved_tokens: int = 0
    accepted: bool = False
    rejection: str = ""
    cold: bool = False
    escalated: bool = False
    summary: str = field(default="", repr=False)
    before: str = field(default="", repr=False)
    after: str = field(default="", repr=False)


@dataclass(frozen=True, kw_only=True)
class Potential:
    """What the pipeline would have done to a request that was only observed."""

    saved_tokens: int
    saved_usd: float | None
    overhead_ms: float
    components: tuple[ComponentRun, ...]


@dataclass(frozen=True, kw_only=True)
class Outcome:
    ts: int
    """When the request was sent upstream, in epoch milliseconds."""
    tenant_id: str
    kind: Kind = "request"
    session_id: str = ""
    thread: str = ""
    """Empty for a session's main thread, `a:<id>` for a sub-agent, `t:<id>` for any other."""
    provider: str = ""
    route: str = ""
    model: str = ""
    agent: str = ""
    project: str = ""
    """The last name of the agent's working folder."""
    run: str = ""
    """Which `context-guru run` started the agent."""
    one_shot: bool = False
    """The agent was given one task, as by `claude -p`."""
    subscription: bool = False
    """The caller pays a flat fee, so dollars are API-equivalent."""
    limits: Mapping[str, str] = field(default_factory=dict)
    """The reply's headers on a subscription's limits, without the route's prefix."""
    imported: bool = False
    response_id: str = ""
    """The provider's id for its reply, which transcripts also record."""
    preset: str = ""
    mode: str = "sync"
    bypassed: bool = False
    bound: bool = False
    experiment: str = ""
    arm: Arm = ""

    traceparent: str = ""
    """The caller's W3C header, unchecked."""

    status: int = 200
    error: str = ""
    """Of a request that failed: the status, `incomplete_reply`, or the reason for which the proxy refused it."""
    stop_reason: str = ""
    tools_called: tuple[str, ...] = ()
    parameters: Parameters = field(default_factory=Parameters)
    messages: int = 0
    user_prompt: bool = False
    """The new part of the request holds words of the user's, and no tool result."""
    tool_results: int = 0
    """How many are new in this request."""
    tool_errors: int = 0
    cache_aware: bool = False
    cache_ttl: CacheTtl = "none"
    lengthened: bool = False
    """The client asked for five minutes, and the cache strategy for an hour."""
    waiting_for: str = ""
    """What the thread waits for after this reply; see `proxy.cachemodel.waits`."""
    gap_ms: int | None = None
    """Since the thread's previous request."""

    tokens_before: int = 0
    """o200k tokens of message text, as the client sent it."""
    tokens_after: int = 0
    saved_unique: int = 0
    attempted_tokens: int = 0
    frozen_tokens: int = 0
    expands: int = 0
    expand_tokens: int = 0
    expands_missing: int = 0
    expands_malformed: int = 0
    reverts: int = 0
    filtered_decl_tokens: int = 0
    compact_window: int | None = None
    """The window that the agent was told to compact at."""
    baseline_more_tokens: int | None = None
    """How much larger the prompt would have been without us, in the provider's tokens."""
    split_stable_tokens: int = 0
    split_tail_moved: bool = False
    keepalive_pings: int = 0
    """Pings since the thread's previous request."""

    usage: Usage = field(default_factory=Usage)
    """As the provider reported it, summed over hidden rounds and the provider's own passes."""
    money: Money | None = None
    """None when the price or the usage is unknown. A refused request costs a known zero."""
    token_accounting: Accounting = "missing"
    cache_miss_reason: CacheMiss = "unknown"
    cache_miss_detail: CacheMissDetail = ""
    uncompressed_reason: Uncompressed = ""

    cg_latency_ms: float = 0.0
    upstream_ms: float = 0.0
    ttfb_ms: float = 0.0

    components: tuple[ComponentRun, ...] = ()
    changes: tuple[TextChange, ...] = ()
    """Never stored without `capture_content`."""
    capture_content: bool = False
    model_calls: tuple[ModelCall, ...] = ()
    potential: Potential | None = None
    inventory: Inventory | None = field(default=None, repr=False)

    @property
    def cg_llm_cost_usd(self) -> float:
        return sum(call.cost_usd or 0.0 for call in self.model_calls)


Sink = Callable[[Outcome], None]
"""Called on the accountant's thread. Must not block."""


if TYPE_CHECKING:
    from dataclasses import replace

    changed = replace
else:

    def changed(outcome, /, **changes):
        """`dataclasses.replace` without `__init__`, which for so many fields takes twenty times as long."""
        copy = object.__new__(Outcome)
        vars(copy).update(vars(outcome), **changes)
        return copy
