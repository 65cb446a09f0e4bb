"""Bills a history of requests again under a policy, from token counts and times alone."""

import math
import operator
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from proxy.cachemodel.config import CacheConfig
from proxy.cachemodel.gaps import NO_GAPS, GapLog, IdleGaps
from proxy.cachemodel.lifetimes import FIVE_MINUTES, HOUR
from proxy.cachemodel.policies import OPTIMAL
from proxy.cachemodel.policies.adaptive import Adaptive
from proxy.cachemodel.policies.base import Arrival, IdleThread, Policy, idle_seconds
from proxy.usage import Rates

_FOREVER = 10**9


@dataclass(kw_only=True, slots=True)
class SimulatedTurn:
    """One request of a conversation."""

    conversation: Hashable
    account: str = ""
    at: float
    gap: float | None
    """Until the conversation's next request; None if there was none."""
    rates: Rates
    prefix: int
    """The tokens that can be cached."""
    fresh: int = 0
    output: int = 0
    shared: int = 0
    """Tokens that were read even though the conversation's own entry was of no use."""
    must_miss: bool = False
    reusable: int | None = None
    """Where the history was changed: the tokens before the change, which a warm cache still gives."""
    pingable: bool = True
    main: bool = True
    one_shot: bool = False
    waiting_for: str = "unknown"
    stop_reason: str = ""
    asked: int = FIVE_MINUTES
    recorded: int = FIVE_MINUTES
    automatic: int = 0
    """The one lifetime on offer, where the provider gives no choice."""

    @property
    def uncached_usd(self) -> float:
        return (self.prefix + self.fresh) * self.rates.input + self.output * self.rates.output

    def write_rate(self, lifetime: int) -> float:
        return self.rates.cache_write_1h if lifetime >= HOUR else self.rates.cache_write


@dataclass(frozen=True, kw_only=True)
class Rules:
    config: CacheConfig
    hit_refresh: bool = True
    ping_refresh: bool = True
    ping_input: int = 0
    ping_output: int = 0
    ends_at: float = math.inf
    """When the history ends. A ping that would fall later has not been sent yet."""


class CacheEntry(NamedTuple):
    tokens: int
    lifetime: int
    expires: float


class SimulatedBill(NamedTuple):
    total_usd: float = 0.0
    ping_usd: float = 0.0
    pings: int = 0
    hits: int = 0
    read: int = 0
    """Tokens, by requests."""

    def plus(self, other: "SimulatedBill") -> "SimulatedBill":
        return SimulatedBill._make(map(operator.add, self, other))


@dataclass
class _Thread:
    began_at: float
    bill: SimulatedBill = field(default_factory=SimulatedBill)
    entry: CacheEntry | None = None


def simulate(turns: Sequence[SimulatedTurn], policy: Policy, rules: Rules) -> dict[Hashable, SimulatedBill]:
    """Each conversation's bill. `turns` are in order of time."""
    if policy is OPTIMAL:
        return _optimal(turns, rules)
    logs = _gap_logs(turns) if isinstance(policy, Adaptive) else {}
    threads: dict[Hashable, _Thread] = {}
    for turn in turns:
        gaps = logs[turn.account].known_at(turn.at) if logs else NO_GAPS
        if turn.conversation not in threads:
            threads[turn.conversation] = _Thread(began_at=turn.at)
        _play(threads[turn.conversation], turn, policy, gaps, rules)
    return {conversation: thread.bill for conversation, thread in threads.items()}


def _gap_logs(turns: Sequence[SimulatedTurn]) -> dict[str, GapLog]:
    logs: defaultdict[str, GapLog] = defaultdict(GapLog)
    for turn in turns:
        attended = turn.main and not turn.one_shot
        logs[turn.account].note(
            turn.conversation, turn.at, turn.prefix, attended=attended, waiting_for=turn.waiting_for
        )
    return logs


def _play(thread: _Thread, turn: SimulatedTurn, policy: Policy, gaps: IdleGaps, rules: Rules) -> None:
    config, entry = rules.config, _if_warm(thread.entry, turn.at)
    arrival = Arrival(
        config=config,
        gaps=gaps,
        rates=turn.rates,
        main=turn.main,
        one_shot=turn.one_shot,
        asked=turn.asked,
        warm=entry.lifetime if entry else 0,
        recorded=turn.recorded,
    )
    bill, entry = _request(turn, entry, policy.lifetime(arrival), rules)
    pinged = SimulatedBill()
    if entry and _pause(turn, rules) > idle_seconds(config, entry.lifetime):
        idle_thread = IdleThread(
            config=config,
            gaps=gaps,
            rates=turn.rates,
            main=turn.main,
            one_shot=turn.one_shot,
            age=turn.at - thread.began_at,
            lifetime=entry.lifetime,
            prefix=turn.prefix,
            waiting_for=turn.waiting_for,
            stop_reason=turn.stop_reason,
        )
        if turn.prefix * turn.rates.cache_read <= config.keepalive_max_usd_per_ping:
            *_, (pinged, entry) = _pings(turn, entry, policy.pings(idle_thread), rules)
    thread.bill, thread.entry = thread.bill.plus(bill).plus(pinged), entry


def _if_warm(entry: CacheEntry | None, now: float) -> CacheEntry | None:
    return entry if entry and now <= entry.expires else None


def _pause(turn: SimulatedTurn, rules: Rules) -> float:
    return turn.gap if turn.gap is not None else rules.ends_at - turn.at


def _request(
    turn: SimulatedTurn, warm: CacheEntry | None, lifetime: int, rules: Rules
) -> tuple[SimulatedBill, CacheEntry | None]:
    if not lifetime or not turn.prefix:
        return SimulatedBill(turn.uncached_usd), None
    lifetime, rates = turn.automatic or lifetime, turn.rates
    # What was cached for five minutes is written again when it is asked for an hour.
    hit = warm if warm and not turn.must_miss and (turn.automatic or warm.lifetime >= lifetime) else None
    own = 0 if not hit else hit.tokens if turn.reusable is None else min(hit.tokens, turn.reusable)
    read = min(turn.prefix, max(turn.shared, own))
    usd = read * rates.cache_read + (turn.prefix - read) * turn.write_rate(lifetime)
    usd += turn.fresh * rates.input + turn.output * rates.output
    if hit and not rules.hit_refresh:
        return SimulatedBill(usd, hits=1, read=read), hit._replace(tokens=turn.prefix)
    # With nothing written, no entry of another lifetime is made.
    lifetime = hit.lifetime if hit and read == turn.prefix else lifetime
    return SimulatedBill(usd, hits=bool(hit), read=read), CacheEntry(turn.prefix, lifetime, turn.at + lifetime)


def _pings(
    turn: SimulatedTurn, entry: CacheEntry, most: int, rules: Rules
) -> Iterator[tuple[SimulatedBill, CacheEntry]]:
    """What stands after no ping, after one, and so on, up to `most` or the end of the pause."""
    rates, usd, waited = turn.rates, 0.0, 0.0
    overhead = (turn.fresh + rules.ping_input) * rates.input + rules.ping_output * rates.output
    yield SimulatedBill(), entry
    for count in range(1, most + 1 if turn.pingable else 0):
        waited += idle_seconds(rules.config, entry.lifetime)
        if waited >= _pause(turn, rules):
            return
        now, lifetime = turn.at + waited, entry.lifetime
        writes = now > entry.expires
        usd += overhead + entry.tokens * (turn.write_rate(lifetime) if writes else rates.cache_read)
        entry = CacheEntry(entry.tokens, lifetime, now + lifetime) if writes or rules.ping_refresh else entry
        yield SimulatedBill(usd, usd, count), entry


def _optimal(turns: Sequence[SimulatedTurn], rules: Rules) -> dict[Hashable, SimulatedBill]:
    """Tries every lifetime and every number of pings, and keeps the cheapest way to each state of the cache."""
    ways: dict[Hashable, dict[CacheEntry | None, SimulatedBill]] = {}
    for turn in turns:
        cheapest: dict[CacheEntry | None, SimulatedBill] = {}
        for bill, entry in _choices(turn, ways.get(turn.conversation) or {None: SimulatedBill()}, rules):
            if entry not in cheapest or bill.total_usd < cheapest[entry].total_usd:
                cheapest[entry] = bill
        ways[turn.conversation] = cheapest
    return {conversation: min(bills.values()) for conversation, bills in ways.items()}


def _choices(
    turn: SimulatedTurn, ways: dict[CacheEntry | None, SimulatedBill], rules: Rules
) -> Iterator[tuple[SimulatedBill, CacheEntry | None]]:
    for before, so_far in ways.items():
        for lifetime in (0, FIVE_MINUTES, HOUR):
            cost, entry = _request(turn, _if_warm(before, turn.at), lifetime, rules)
            bill = so_far.plus(cost)
            yield bill, entry
            if entry and turn.gap is not None and turn.gap > idle_seconds(rules.config, entry.lifetime):
                # Pings that cost more than writing the whole prefix again cannot be the cheapest way.
                ceiling = entry.tokens * max(turn.rates.input, turn.rates.cache_write, turn.rates.cache_write_1h) * 2
                for pinged, held in _pings(turn, entry, _FOREVER, rules):
                    if pinged.total_usd > ceiling:
                        break
                    # A second's grace, so that rounding never hides a ping that was just in time.
                    if held.expires + 1 >= turn.at + turn.gap:
                        yield bill.plus(pinged), held
