"""The requests that are kept in memory so that they can be repeated."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from proxy.dialects.base import Dialect
from proxy.keepalive.state import HoldState, ThreadKey
from proxy.outcome import Outcome
from proxy.usage import Rates, Usage

MAX_HOLDS, MAX_BYTES = 2048, 512 << 20
MAX_MANUAL_HOLDS, MAX_MANUAL_BYTES = 16, 32 << 20
MAX_BODY = 8 << 20
"""For one account."""
_NONCE = bytes(12)


class UpstreamCall(NamedTuple):
    provider: str
    url: str
    query: bytes
    headers: Mapping[str, str]
    body: bytes


class SealedCall:
    """A call, encrypted under a key of its own, so that zeroing 32 bytes destroys its body and credential."""

    def __init__(self, call: UpstreamCall) -> None:
        self._key = bytearray(os.urandom(32))
        self._sealed = AESGCM(self._key).encrypt(_NONCE, msgspec.msgpack.encode(call), None)
        self.size = len(call.body)

    def open(self) -> UpstreamCall:
        return msgspec.msgpack.decode(AESGCM(self._key).decrypt(_NONCE, self._sealed, None), type=UpstreamCall)

    def wipe(self) -> None:
        self._key[:] = bytes(len(self._key))
        self._sealed = b""


@dataclass(kw_only=True, eq=False)
class Hold:
    state: HoldState
    call: SealedCall = field(repr=False)
    dialect: Dialect
    asked_model: str
    output_limit: int
    row_id: str
    """The request's record in the ledger, where its pings are claimed."""
    template: Outcome
    rates: Rates | None
    expected: Usage
    """What a ping should be billed."""
    lifetime: int
    idle: float
    planned: int
    """0 for a hold that is only for the button."""
    release_at: float
    suspects: tuple[tuple[str, ...], ...]
    """Its credential; that and its model; and its account, route and model."""
    may_ping: Callable[[], bool]
    last_sent: float
    """The request, or the latest ping."""
    slots_used: int = 0
    pinging: bool = False

    @property
    def slots(self) -> list[float]:
        """When each remaining ping is due, if all of them read."""
        due = (self.last_sent + self.idle * (number + 1) for number in range(self.planned - self.slots_used))
        return [moment for moment in due if moment < self.release_at]

    @property
    def next_event(self) -> float:
        return min(self.release_at, math.inf if self.pinging else min(self.slots, default=math.inf))

    def update_state(self) -> None:
        slots = self.slots if self.last_sent + self.idle < self.state.warm_until else []
        self.state.pings_left = len(slots)
        self.state.next_ping_at = slots[0] if slots else None
        self.state.held_until = slots[-1] + self.lifetime if slots else None


class Holds:
    def __init__(self) -> None:
        self._holds: dict[ThreadKey, Hold] = {}
        self._manual: dict[ThreadKey, Hold] = {}
        self._bytes: Counter[str] = Counter()
        """By tenant."""

    def __iter__(self) -> Iterator[Hold]:
        """The oldest first. Holds may be removed meanwhile."""
        return iter(list(self._holds.values()))

    def __len__(self) -> int:
        return len(self._holds)

    def get(self, key: ThreadKey) -> Hold | None:
        return self._holds.get(key)

    def add(self, hold: Hold) -> None:
        if earlier := self.get(hold.state.key):
            self.remove(earlier)
        self._holds[hold.state.key] = hold
        self._bytes[hold.state.key.tenant] += hold.call.size
        if not hold.planned:
            self._manual[hold.state.key] = hold

    def remove(self, hold: Hold) -> None:
        del self._holds[hold.state.key]
        self._manual.pop(hold.state.key, None)
        self._bytes[hold.state.key.tenant] -= hold.call.size
        hold.call.wipe()

    def one_too_many(self, tenant: str) -> Hold | None:
        """The hold to give up, if a cap is passed. Those that are only for the button go first."""
        own = [hold for key, hold in self._manual.items() if key.tenant == tenant]
        if len(own) > MAX_MANUAL_HOLDS or sum(hold.call.size for hold in own) > MAX_MANUAL_BYTES:
            return own[0]
        if len(self) <= MAX_HOLDS and self._bytes.total() <= MAX_BYTES:
            return None
        if self._manual:
            return next(iter(self._manual.values()))
        # The newest will most likely go on unpinged. If the oldest went, busy threads would leave none to ping.
        ((largest, _),) = self._bytes.most_common(1)
        return next(hold for key, hold in reversed(self._holds.items()) if key.tenant == largest)
