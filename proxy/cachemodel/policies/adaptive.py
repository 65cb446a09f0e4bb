"""Pings for as long as the account's own past says that it pays, and takes the hour where that is cheaper.

Prices are for one token of prefix, so one answer serves every thread with the same kind of wait.
"""

from functools import lru_cache
from typing import NamedTuple

from proxy.cachemodel.config import MAX_PINGS
from proxy.cachemodel.gaps import HORIZON, IdleGaps, Pause
from proxy.cachemodel.lifetimes import FIVE_MINUTES, HOUR, write_rate
from proxy.cachemodel.policies.base import Arrival, IdleThread, Policy, idle_seconds
from proxy.cachemodel.policies.wait_plan import floor_of
from proxy.usage import Rates

_USUAL_RATES = Rates(input=1, output=5, cache_read=0.1, cache_write=1.25, cache_write_1h=2)


class _Prior(NamedTuple):
    """A typical user's pauses of over five minutes, which decide until the account has had some of its own."""

    gone: float
    """The share that never end."""
    decay: float
    """Of the others, the share that outlast t seconds is (300 / t) to this power."""
    weight: float = 24
    """How many of the account's own pauses this counts for."""

    def longer_than(self, seconds: float) -> float:
        return self.weight * (self.gone + (1 - self.gone) * float((FIVE_MINUTES / seconds) ** self.decay))


_MACHINE, _FINISHED = _Prior(0.15, 1), _Prior(0.97, 1)
_PERSON, _PERSON_WHO_STAYED = _Prior(0.5, 1), _Prior(0.2, 0.7)
# The typical user has each of these pauses `weight` times in this many requests.
_TYPICAL_PAUSES = (Pause(True, "own_tool"), Pause(True, "human"), Pause(True, "human", long_running=True))
_TYPICAL_REQUESTS, _TYPICAL_GROWTH = 1200, 0.01


def _prior(pause: Pause) -> _Prior:
    if pause.waiting_for in ("own_tool", "background", "teammate"):
        return _MACHINE
    if pause.attended and pause.waiting_for in ("human", "unknown"):
        return _PERSON_WHO_STAYED if pause.long_running else _PERSON
    return _FINISHED


class Adaptive(Policy):
    def lifetime(self, arrival: Arrival) -> int:
        """Changes only when the prefix is written anyway, since the provider bills a change as a rewrite."""
        if arrival.asked != FIVE_MINUTES or not arrival.main or arrival.one_shot or not arrival.config.keepalive:
            return arrival.asked
        if arrival.warm or arrival.gaps.losing:
            return max(arrival.warm, arrival.asked)
        idle = idle_seconds(arrival.config, FIVE_MINUTES), idle_seconds(arrival.config, HOUR)
        return HOUR if _hour_is_cheaper(arrival.gaps, arrival.rates or _USUAL_RATES, *idle) else FIVE_MINUTES

    def pings(self, thread: IdleThread) -> int:
        is_over = thread.waiting_for in ("done", "retry")
        if thread.is_barred or thread.gaps.losing or is_over or thread.prefix < floor_of(thread):
            return 0
        pause = Pause.of(attended=thread.attended, waiting_for=thread.waiting_for, age=thread.age)
        idle, rates = idle_seconds(thread.config, thread.lifetime), thread.rates or _USUAL_RATES
        return _best_count(thread.gaps, pause, rates, thread.lifetime, idle)


def _miss_price(rates: Rates, lifetime: int) -> float:
    return write_rate(rates, lifetime) - rates.cache_read


def _lasting(gaps: IdleGaps, pause: Pause, seconds: float) -> float:
    return gaps.longer_than(pause, seconds) + _prior(pause).longer_than(seconds)


@lru_cache(maxsize=256)
def _best_count(gaps: IdleGaps, pause: Pause, rates: Rates, lifetime: int, idle: float) -> int:
    """A ping is paid by every pause that reaches it, and saves those that end in the time that it adds."""
    gains, pings = [0.0], 0.0
    for count in range(1, MAX_PINGS + 1):
        if (covered := count * idle + lifetime) > HORIZON:
            break
        pings += _lasting(gaps, pause, count * idle)
        returns = _lasting(gaps, pause, lifetime) - _lasting(gaps, pause, covered)
        gains.append(returns * _miss_price(rates, lifetime) - pings * rates.cache_read)
    return gains.index(max(gains))


@lru_cache(maxsize=256)
def _hour_is_cheaper(gaps: IdleGaps, rates: Rates, idle: float, idle_1h: float) -> bool:
    """The hour costs a premium on every token written, and spares the pings and misses of most pauses."""
    pauses = sorted({*_TYPICAL_PAUSES, *(pause for pause in gaps.seconds if pause.attended)})
    requests = sum(len(gaps.seconds.get(pause, ())) for pause in pauses)

    def cost_of_pauses(lifetime: int, idle: float) -> float:
        total = 0.0
        for pause in pauses:
            count = _best_count(gaps, pause, rates, lifetime, idle)
            pings = sum(_lasting(gaps, pause, (number + 1) * idle) for number in range(count))
            misses = _lasting(gaps, pause, count * idle + lifetime) - _lasting(gaps, pause, HORIZON)
            total += pings * rates.cache_read + misses * _miss_price(rates, lifetime)
        return total

    written = requests * gaps.growth + _TYPICAL_REQUESTS * _TYPICAL_GROWTH
    premium = written * (rates.cache_write_1h - rates.cache_write)
    return premium + cost_of_pauses(HOUR, idle_1h) < cost_of_pauses(FIVE_MINUTES, idle)
