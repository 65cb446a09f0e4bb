"""What each number of pings would cost and rescue, for one size of prefix, given the account's pauses."""

from collections.abc import Sequence

from dashboard.cache.history import Row
from dashboard.cache.profile import median_prefix
from dashboard.reports.totals import Report
from proxy.cachemodel.lifetimes import FIVE_MINUTES, write_rate
from proxy.usage import Rates


class Count(Report):
    k: int
    held_s: float
    pings: int
    misses_avoided: int
    net_usd: float | None


class Calculation(Report):
    x: float
    prefix_tokens: float
    ping_usd: float | None
    miss_usd: float | None
    """How much more a rewrite costs than a read."""
    options: list[Count]


def calculate(rows: Sequence[Row], *, x: float, k: int, prefix: int | None, now_ms: int) -> Calculation:
    """At the rates of the newest priced request, on a 5-minute cache."""
    tokens = prefix or median_prefix(rows) or 0
    rates: Rates | None = next((row.rates for row in reversed(rows) if row.rates), None)
    ping = tokens * rates.cache_read if rates else None
    miss = tokens * (write_rate(rates, FIVE_MINUTES) - rates.cache_read) if rates else None
    returns = [row.idle_ms / 1000 for row in rows if row.idle_ms is not None]
    pauses = [*returns, *((now_ms - row.ts) / 1000 for row in rows if row.idle_ms is None)]
    options, pings = [], 0
    for count in range(1, k + 1):
        held = count * x + FIVE_MINUTES
        pings += sum(pause > count * x for pause in pauses)
        avoided = sum(FIVE_MINUTES < gap <= held for gap in returns)
        net = None if ping is None or miss is None else avoided * miss - pings * ping
        options.append(Count(k=count, held_s=held, pings=pings, misses_avoided=avoided, net_usd=net))
    return Calculation(x=x, prefix_tokens=tokens, ping_usd=ping, miss_usd=miss, options=options)
