"""Pings for as long as the account's own past says that it pays, and takes the hour where that is cheaper.

Prices are for one token of prefix, so one answer serves every thread with the same kind of wait.
"""

import math
from functools import lru_cache
from typing import NamedTuple

from proxy.cachemodel.config import MAX_PINGS, MAX_PINGS_1H
from proxy.cachemodel.gaps import HORIZON, IdleGaps, Pause
from proxy.cachemodel.lifetimes import FIVE_MINUTES, HOUR, write_rate
from proxy.cachemodel.policies.base import Arrival, IdleThread, Policy, idle_seconds
from proxy.cachemodel.policies.wait_plan import floor_of
from proxy.usage import Rates

_USUAL_RATES = Rates(input=1, output=5, cache_read=0.1, cache_write=1.25, cache_write_1h=2)
_LONGEST_HOLD_PINGS = {FIVE_MINUTES: MAX_PINGS, HOUR: MAX_PINGS_1H}


class _Prior(NamedTuple):
    """Imagined pauses of over five minutes, which decide until the account has had some of its own."""

    gone: float
    """The share that never end."""
    decay: float
    """Of the others, the share that outlast t seconds is (300 / t) to this power."""
    weight: float = 24

    def longer_than(self, seconds: float) -> float:
        return self.weight * (self.gone + (1 - self.gone) * float((FIVE_MINUTES / seconds) ** self.decay))


_MACHINE, _PERSON, _FINISHED = _Prior(0.1, 1), _Prior(0.3, 1), _Prior(0.9, 1)
# The imagined account has those pauses for a tool and for a person, on 4% of its requests.
_IMAGINED_PAUSES = ((True, "own_tool"), (True, "human"))
_IMAGINED_REQUESTS, _IMAGINED_GROWTH = 1200, 0.006


def _prior(pause: Pause) -> _Prior:
    main, wait = pause
    if wait in ("own_tool", "background", "teammate"):
        return _MACHINE
    return _PERSON if main and wait in ("human", "unknown") else _FINISHED


class Adaptive(Policy):
    def lifetime(self, arrival: Arrival) -> int:
        """Changes only when the prefix is written anyway, since a provider may bill a change as a rewrite."""
        if arrival.asked != FIVE_MINUTES or not arrival.main or not arrival.config.keepalive:
            return arrival.asked
        if arrival.warm:
            return max(arrival.warm, arrival.asked)
        idle = idle_seconds(arrival.config, FIVE_MINUTES), idle_seconds(arrival.config, HOUR)
        return HOUR if _hour_is_cheaper(arrival.gaps, arrival.rates or _USUAL_RATES, *idle) else FIVE_MINUTES

    def pings(self, thread: IdleThread) -> int:
        if thread.is_barred or thread.waiting_for in ("done", "retry") or thread.prefix < floor_of(thread):
            return 0
        idle, rates = idle_seconds(thread.config, thread.lifetime), thread.rates or _USUAL_RATES
        return _best_count(thread.gaps, (thread.main, thread.waiting_for), rates, thread.lifetime, idle)


def _miss_price(rates: Rates, lifetime: int) -> float:
    return write_rate(rates, lifetime) - rates.cache_read


def _lasting(gaps: IdleGaps, pause: Pause, seconds: float) -> float:
    return gaps.longer_than(pause, seconds) + _prior(pause).longer_than(seconds)


def _returns(gaps: IdleGaps, pause: Pause, after: float, until: float) -> float:
    if after < HOUR:
        return _lasting(gaps, pause, after) - _lasting(gaps, pause, until)
    # Few come back after an hour, so none is imagined, and those seen count one standard error less.
    seen = gaps.longer_than(pause, after) - gaps.longer_than(pause, until)
    return seen - math.sqrt(seen)


@lru_cache(maxsize=256)
def _best_count(gaps: IdleGaps, pause: Pause, rates: Rates, lifetime: int, idle: float) -> int:
    """A ping is paid by every pause that reaches it, and saves those that end in the time that it adds."""
    gains, pings = [0.0], 0.0
    for count in range(1, _LONGEST_HOLD_PINGS.get(lifetime, MAX_PINGS) + 1):
        if (covered := count * idle + lifetime) > HORIZON:
            break
        pings += _lasting(gaps, pause, count * idle)
        gains.append(_returns(gaps, pause, lifetime, covered) * _miss_price(rates, lifetime) - pings * rates.cache_read)
    return gains.index(max(gains))


@lru_cache(maxsize=256)
def _hour_is_cheaper(gaps: IdleGaps, rates: Rates, idle: float, idle_1h: float) -> bool:
    """The hour costs a premium on every token written, and spares the pings and misses of most pauses."""
    pauses = sorted({*_IMAGINED_PAUSES, *(pause for pause in gaps.seconds if pause[0])})
    requests = sum(len(gaps.seconds.get(pause, ())) for pause in pauses)

    def cost_of_pauses(lifetime: int, idle: float) -> float:
        total = 0.0
        for pause in pauses:
            count = _best_count(gaps, pause, rates, lifetime, idle)
            pings = sum(_lasting(gaps, pause, (number + 1) * idle) for number in range(count))
            misses = _lasting(gaps, pause, count * idle + lifetime) - _lasting(gaps, pause, HORIZON)
            total += pings * rates.cache_read + misses * _miss_price(rates, lifetime)
        return total

    written = requests * gaps.growth + _IMAGINED_REQUESTS * _IMAGINED_GROWTH
    premium = written * (rates.cache_write_1h - rates.cache_write)
    return premium + cost_of_pauses(HOUR, idle_1h) < cost_of_pauses(FIVE_MINUTES, idle)
