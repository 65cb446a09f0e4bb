"""A request as it arrives, and as it leaves."""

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
from proxy.dialects.spans import Json
from proxy.ledger.entry import Entry
from proxy.ledger.history import ThreadHistory
from proxy.ledger.keys import Keys
from proxy.ledger.ledger import RowMetadata
from proxy.levers.base import Effect, Offer
from proxy.outcome import ComponentRun, ModelCall
from proxy.pipeline.identity import Identity
from proxy.routes.base import Route
from proxy.routes.registry import ROUTES


@dataclass(frozen=True, kw_only=True)
class Request:
    caller: Caller
    provider: str = ""
    """The route's name, if it is not the dialect's own provider."""
    dialect: Dialect
    in_path: Json = field(default_factory=dict)
    body: bytes = field(repr=False)
    """Decompressed."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The client's own, with names in lower case."""
    url: str = field(default="", repr=False)
    query: Mapping[str, str] = field(default_factory=dict, repr=False)
    forwarded: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The headers that go to `url`, credential included."""
    cached: bool | None = None
    """Whether the provider caches this thread, if the caller says so."""
    detached: bool = False
    """The caller takes the result upstream, and redeems its markers through `GET /expand`."""

    @property
    def route(self) -> Route:
        return ROUTES[self.provider or self.dialect.provider]

    def _own_choice(self, header: str) -> str:
        return "" if self.caller.is_locked else self.headers.get(header, "")

    @property
    def bypassed(self) -> bool:
        return self._own_choice("x-context-guru-bypass").lower() in ("true", "1", "yes", "on")

    @property
    def left_alone(self) -> bool:
        """Recorded edits are repeated, and nothing new is decided."""
        return self.bypassed or self.caller.config.mode == "observe"

    @cached_property
    def steps(self) -> tuple[Component, ...]:
        """The components that may make new edits."""
        config = self.caller.config
        if self.left_alone or not self.dialect.takes_new_edits:
            return ()
        if names := self._own_choice("x-context-guru-pipeline").replace(",", " ").split():
            with suppress(ValueError):
                return config.build(names)
        return config.steps


@dataclass(frozen=True, kw_only=True)
class Shaped:
    """A request that was understood, with its place in the ledger."""

    conversation: Conversation
    keys: Keys
    entry: Entry
    metadata: RowMetadata
    history: ThreadHistory
    offer: Offer
    draft: Draft
    """Hidden rounds go on from a copy of it."""
    effects: Mapping[str, Effect]
    """By lever."""

    @property
    def cache_lifetime(self) -> CacheLifetime:
        """As it was sent."""
        seconds = self.offer.lifetime
        return CacheLifetime(seconds, seconds, explicit=True) if seconds else self.conversation.cache_lifetime

    @property
    def left_out(self) -> frozenset[str]:
        return frozenset[str]().union(*(effect.left_out for effect in self.effects.values()))


@dataclass(frozen=True, kw_only=True)
class Prepared:
    request: Request
    identity: Identity
    body: bytes = field(repr=False)
    """What goes upstream. The very object that came, if nothing changed."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """What levers set, over the forwarded ones."""
    sent_at: float
    clock_setting: float = 0.0
    conversation: Conversation | None = None
    shaped: Shaped | None = None
    """None if the body is not understood, or the ledger not at hand."""
    edits_unknown: bool = False
    """The ledger could not be read, so edits that the thread was sent before may be missing from the body."""
    runs: tuple[ComponentRun, ...] = ()
    """What each step did. The accountant adds what it saved."""
    model_calls: tuple[ModelCall, ...] = ()
