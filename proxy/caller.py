"""All that the proxy is told from above."""

from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field

from proxy.cachemodel.config import CacheConfig
from proxy.cachemodel.gaps import NO_GAPS, IdleGaps
from proxy.config import Config

LOCAL_TENANT = "local"


@dataclass(frozen=True, kw_only=True)
class Upstream:
    base_url: str
    credentials: Mapping[str, str] | None = field(default=None, repr=False)
    """Headers sent in place of the caller's own credential. None passes the caller's through."""
    may_sign: bool = False
    """A signed request may be signed again, with this process's own cloud identity."""


@dataclass(frozen=True, kw_only=True)
class Caller:
    config: Config
    upstream: Upstream
    tenant: str = LOCAL_TENANT
    excluded_tools: tuple[str, ...] = ()
    """Added to toolfilter's `remove` list."""
    holdout: float = 0.0
    """The share of new sessions that go through untouched, as a control."""
    is_locked: bool = False
    """A request may neither bypass the configuration nor name steps of its own."""
    over_budget: str = ""
    """Why nothing that costs money may go upstream, if so."""
    capture_content: bool = False
    may_use_cheap_model: bool = True
    idle_gaps: IdleGaps = NO_GAPS
    """The tenant's past pauses, for the adaptive cache strategy."""
    session_caches: Mapping[str, CacheConfig] = field(default_factory=dict)
    """Sessions that are pinged under settings of their own."""
    may_ping: Callable[[], bool] = lambda: True
    """Asked before each ping, off the loop. False keeps what is left of an allowance for real requests."""


@dataclass(frozen=True, kw_only=True)
class RequestHead:
    """What is known of a request before its body is read."""

    provider: str
    """The route's name."""
    headers: Mapping[str, str] = field(repr=False)
    """Names are in lower case."""
    address: str
    forwarded: bool = True
    """It goes on to the provider, and so needs an upstream and a key."""


Admit = Callable[[RequestHead], AbstractAsyncContextManager[Caller]]
"""Names the caller for as long as the request lasts, or raises `Refused`."""
