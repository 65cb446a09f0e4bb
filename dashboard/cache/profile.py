"""How long conversations stay idle. A request with no successor has no idle time, and is in no average."""

import statistics
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from dashboard.cache.history import CacheRow
from dashboard.reports.totals import Report, percent
from proxy.cachemodel.lifetimes import FIVE_MINUTES, HOUR

BAND_EDGES = (10, 30, 60, 300, 900, 3600, 21600)
_SURVIVAL_SECONDS = (5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400)
_MAX_GROUPS = 200


class Cards(Report):
    requests: int
    conversations: int
    with_next: int
    final_requests: int
    median_idle_ms: float | None
    mean_idle_ms: float | None
    within_5m_pct: float | None
    within_1h_pct: float | None
    hit_rate_pct: float | None
    """Of requests, as billed."""
    cost_usd: float | None
    cached_context_p50: float | None


class ProfileGroup(Cards):
    key: str


class CacheDataCoverage(Report):
    ttl_unknown: int
    cost_unknown: int
    single_request_conversations: int


class Band(Report):
    label: str
    from_s: int
    to_s: int | None
    requests: int
    pct: float | None


class Returned(Report):
    seconds: int
    label: str
    returned_pct: float | None


def _idle(rows: Sequence[CacheRow]) -> list[int]:
    return sorted(row.idle_ms for row in rows if row.idle_ms is not None)


def _within(idle: list[int], seconds: int) -> float | None:
    return percent(bisect_right(idle, seconds * 1000), len(idle))


def median_prefix(rows: Sequence[CacheRow]) -> float | None:
    return statistics.median(cached) if (cached := [row.cached for row in rows if row.cached]) else None


def cards(rows: Sequence[CacheRow]) -> Cards:
    idle, costs = _idle(rows), [row.cost_usd for row in rows if row.cost_usd is not None]
    return Cards(
        requests=len(rows),
        conversations=len({row.conversation for row in rows}),
        with_next=len(idle),
        final_requests=len(rows) - len(idle),
        median_idle_ms=statistics.median(idle) if idle else None,
        mean_idle_ms=statistics.fmean(idle) if idle else None,
        within_5m_pct=_within(idle, FIVE_MINUTES),
        within_1h_pct=_within(idle, HOUR),
        hit_rate_pct=percent(sum(row.hit for row in rows), len(rows)),
        cost_usd=sum(costs) if costs or not rows else None,
        cached_context_p50=median_prefix(rows),
    )


def coverage(rows: Sequence[CacheRow]) -> CacheDataCoverage:
    sizes = Counter(row.conversation for row in rows)
    return CacheDataCoverage(
        ttl_unknown=sum(row.lifetime is None for row in rows),
        cost_unknown=sum(row.cost_usd is None for row in rows),
        single_request_conversations=sum(sizes[row.conversation] == 1 and row.idle_ms is None for row in rows),
    )


def _short(seconds: int) -> str:
    return f"{seconds}s" if seconds < 60 else f"{seconds // 60}m" if seconds < HOUR else f"{seconds // HOUR}h"


def idle_bands(rows: Sequence[CacheRow]) -> list[Band]:
    """A band takes in its upper edge, as a cache does."""
    idle = _idle(rows)
    reached = [0, *(bisect_right(idle, edge * 1000) for edge in BAND_EDGES), len(idle)]
    return [
        Band(
            label=f">{_short(low)}" if high is None else f"{_short(low)}-{_short(high)}" if low else f"≤{_short(high)}",
            from_s=low,
            to_s=high,
            requests=reached[index + 1] - reached[index],
            pct=percent(reached[index + 1] - reached[index], len(idle)),
        )
        for index, (low, high) in enumerate(zip((0, *BAND_EDGES), (*BAND_EDGES, None), strict=True))
    ]


def survival(rows: Sequence[CacheRow]) -> list[Returned]:
    idle = _idle(rows)
    return [Returned(seconds=each, label=_short(each), returned_pct=_within(idle, each)) for each in _SURVIVAL_SECONDS]


def split(rows: Sequence[CacheRow], key: Callable[[CacheRow], str]) -> dict[str, list[CacheRow]]:
    """The largest groups, the largest first."""
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return dict(sorted(groups.items(), key=lambda group: -len(group[1]))[:_MAX_GROUPS])


def grouped(rows: Sequence[CacheRow], key: Callable[[CacheRow], str]) -> list[ProfileGroup]:
    return [ProfileGroup(key=name, **dict(cards(members))) for name, members in split(rows, key).items()]
