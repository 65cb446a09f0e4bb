"""A request as it arrives, and as it leaves."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from django.utils.functional import cached_property

from proxy.cachemodel.lifetimes import CacheLifetime
from proxy.caller import Caller
from proxy.components.base import Component
from proxy.dialects.base import Dialect
from proxy.dialects.conversation import Conversation
from proxy.dialects.draft import Draft
from proxy.dialects.toolbox import Member
from proxy.ledger.history import ThreadHistory
from proxy.ledger.keys import Keys
from proxy.ledger.ledger import Entry, RowMetadata
from proxy.outcome import ModelCall
from proxy.pipeline.identity import Identity


@dataclass(frozen=True, kw_only=True)
class Request:
    caller: Caller
    dialect: Dialect
    body: bytes = field(repr=False)
    """Decompressed."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The client's own, with names in lower case."""
    url: str = field(default="", repr=False)
    forwarded: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The headers that go to `url`, credential included."""
    cached: bool | None = None
    """Whether the provider caches this thread, if the caller says so."""
    detached: bool = False
    """The caller takes the result upstream, and redeems its markers through `GET /expand`."""

    @property
    def bypassed(self) -> bool:
        return self.headers.get("x-context-guru-bypass", "").lower() in ("true", "1", "yes", "on")

    @cached_property
    def steps(self) -> tuple[Component, ...]:
        """The components that may make new edits."""
        config = self.caller.config
        if self.bypassed or config.mode == "observe" or not self.dialect.takes_new_edits:
            return ()
        if names := self.headers.get("x-context-guru-pipeline", "").replace(",", " ").split():
            with suppress(ValueError):
                return config.build(names)
        return config.steps


@dataclass
class StepTrace:
    """What one component did on one request."""

    offered: bool = False
    mutated: bool = False
    discarded: bool = False
    reverted: bool = False
    late: bool = False
    seconds: float = 0.0
    error: str = ""
    gates: Counter[str] = field(default_factory=Counter)
    details: Counter[str] = field(default_factory=Counter)

    def decline(self, gate: str, detail: str = "") -> None:
        self.offered = True
        if gate:
            self.gates[gate] += 1
        if detail:
            self.details[detail] += 1


@dataclass(kw_only=True)
class Shaped:
    """A request that was understood, with its place in the ledger."""

    conversation: Conversation
    keys: Keys
    entry: Entry
    metadata: RowMetadata
    history: ThreadHistory
    cache_lifetime: CacheLifetime
    draft: Draft
    expand_tool: bytes = b""
    """The definition that was added to the client's tools."""
    hides_rounds: bool = False
    """The recovery tool is ours, and so the client must never see it called."""
    injected_marks: bool = False
    split_stable: str = ""
    """The half of the system prompt that cachesplit kept cacheable."""
    cut_tools: list[Member] = field(default_factory=list)
    cut_skills: dict[int | None, list[tuple[str, str]]] = field(default_factory=dict)
    """The name and text of each, by the index of their message. None is the system prompt."""


@dataclass(kw_only=True)
class Prepared:
    request: Request
    identity: Identity
    body: bytes = field(repr=False)
    """What goes upstream. The very object that came, if nothing changed."""
    sent_at: float
    clock_setting: float = 0.0
    conversation: Conversation | None = None
    shaped: Shaped | None = None
    """None if the body is not understood, or the ledger not at hand."""
    edits_unknown: bool = False
    """The ledger could not be read, so edits that the thread was sent before may be missing from the body."""
    runs: dict[str, StepTrace] = field(default_factory=dict)
    model_calls: list[ModelCall] = field(default_factory=list)
