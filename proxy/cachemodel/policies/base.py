"""A policy maps a thread's situation to a cache lifetime and a number of pings. It is a pure function."""

from dataclasses import dataclass

from proxy.cachemodel.config import CacheConfig
from proxy.cachemodel.gaps import NO_GAPS, IdleGaps
from proxy.cachemodel.lifetimes import FIVE_MINUTES, HOUR
from proxy.cachemodel.waits import TURN_ENDS
from proxy.usage import Rates

_HALF_HOUR_IDLE_SECONDS = 1680
"""For OpenAI's 30-minute cache."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Arrival:
    """A request that is about to be sent."""

    config: CacheConfig
    gaps: IdleGaps = NO_GAPS
    rates: Rates | None
    main: bool
    one_shot: bool = False
    """The agent was given one task, and exits when that is done."""
    asked: int
    """The lifetime that the client asked for, in seconds; 0 for no caching."""
    warm: int = 0
    """The lifetime under which the thread's prefix is still cached; 0 if it must be written anyway."""
    recorded: int = 0
    """In a simulation, the lifetime that the request really had."""


@dataclass(frozen=True, kw_only=True, slots=True)
class IdleThread:
    """A thread whose request has been answered."""

    config: CacheConfig
    gaps: IdleGaps = NO_GAPS
    rates: Rates | None
    main: bool
    one_shot: bool = False
    age: float = 0.0
    """Seconds since the thread's first request."""
    lifetime: int
    prefix: int
    """Cached tokens."""
    waiting_for: str
    stop_reason: str = ""

    @property
    def attended(self) -> bool:
        return self.main and not self.one_shot

    @property
    def is_barred(self) -> bool:
        """The account's settings rule out pings on this wait."""
        config = self.config
        if config.keepalive_predictor and self.stop_reason not in TURN_ENDS:
            return True
        return not config.keepalive or (self.waiting_for == "human" and not config.keepalive_human_waits)


def idle_seconds(config: CacheConfig, lifetime: int) -> float:
    """How long after a request or a ping the next ping is due."""
    if lifetime <= FIVE_MINUTES:
        return config.keepalive_idle_seconds
    if lifetime < HOUR:
        return _HALF_HOUR_IDLE_SECONDS
    return config.keepalive_idle_seconds_1h + lifetime - HOUR


@dataclass(frozen=True)
class Policy:
    name: str
    summary: str

    def lifetime(self, arrival: Arrival) -> int:
        return arrival.asked

    def pings(self, thread: IdleThread) -> int:
        return 0
