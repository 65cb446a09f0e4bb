"""What may be known of a hold outside the worker that has it. It holds no body and no key."""

from typing import Literal, NamedTuple

from msgspec import Struct

from proxy.errors import GuruError

PingReason = Literal[
    "",
    "not opted in",
    "below limits",
    "over budget",
    "too large",
    "unsupported",
    "unavailable",
    "pings used",
    "stopped",
    "expired",
    "no entry",
]
"""Why a thread is not held; empty while it is."""
WHY_NOT_HELD: dict[PingReason, str] = {
    "not opted in": "No cache strategy holds it",
    "below limits": "Not worth a ping",
    "over budget": "A ping costs more than the ceiling",
    "too large": "Too large to hold",
    "unsupported": "Cannot be pinged cheaply",
    "unavailable": "The provider refuses its pings",
    "pings used": "Its pings are used up",
    "stopped": "Stopped",
    "expired": "No longer held",
    "no entry": "Not held",
}


class ThreadKey(NamedTuple):
    tenant: str
    session: str
    thread: str


class HoldState(Struct, kw_only=True):
    """Times are seconds since the epoch."""

    key: ThreadKey
    sent_at: float
    """Of the thread's latest real request."""
    began_at: float | None = None
    """Of its first, if that is known."""
    run: str = ""
    """Which `context-guru run` sent it."""
    reason: PingReason = "no entry"
    warm_until: float = 0.0
    pings_left: int = 0
    next_ping_at: float | None = None
    held_until: float | None = None
    """When the cache goes cold if only the planned pings are sent."""
    worker: str = ""
    """The channel on which the holder listens."""


class Pinged(Struct, kw_only=True):
    """The answer to a manual ping."""

    cache_read: int
    cache_write: int
    ping_usd: float | None
    rewrite_usd: float | None
    saved_usd: float | None
    """The most that it could save. No total counts this: only a later request can earn it."""
    warm_until_ms: int


class PingRefused(GuruError):
    def __init__(self, status: int, error: str, reason: str = "") -> None:
        super().__init__(error)
        self.status, self.reason = status, reason


def not_held(state: HoldState, now: float) -> PingRefused:
    if state.reason == "over budget":
        return PingRefused(409, "over budget", state.reason)
    cold = state.reason != "not opted in" and 0 < state.warm_until <= now
    return PingRefused(409, "cold" if cold else "not held", state.reason)
