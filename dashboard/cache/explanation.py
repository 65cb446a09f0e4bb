"""What the cache's lifetime cost one request: the premium of a longer one, or a rewrite after a pause."""

import math

from django.db.models import F

from dashboard.cache.history import lifetime_of
from dashboard.cache.ledger import LIFETIME_PREMIUM
from dashboard.models import Request
from dashboard.reports.totals import Report
from proxy.cachemodel.config import CacheConfig
from proxy.cachemodel.lifetimes import FIVE_MINUTES, HOUR
from proxy.cachemodel.policies.base import idle_seconds


class PauseCost(Report):
    """A request that found its cache expired, and the two ways in which it could have been kept."""

    gap_ms: int
    lifetime_s: int
    tokens: int
    """They had been cached, and were billed again."""
    usd: float
    """The excess over a cache hit."""
    pings: int
    """How many would have bridged the pause."""
    pings_usd: float
    one_hour_usd: float | None
    """The premium of a 1-hour lifetime on those tokens. Null if it is not offered, or would have expired too."""


class CacheExplanation(Report):
    avoided_usd: float
    """The rewrite that the cache strategy avoided."""
    premium_usd: float
    """What the 1-hour lifetime that the cache strategy asked for added to the bill."""
    pause: PauseCost | None


def explain_cache(row: Request) -> CacheExplanation:
    saved, premium = Request.objects.values_list(F("keepalive_saved_usd"), LIFETIME_PREMIUM).get(id=row.id)
    return CacheExplanation(avoided_usd=(saved or 0.0) + premium, premium_usd=premium, pause=_pause_cost(row))


def _pause_cost(row: Request) -> PauseCost | None:
    if row.cache_miss_reason != "ttl_expiry" or not row.gap_ms or row.input_rate is None:
        return None
    thread = Request.objects.filter(session_key=row.session_key, thread=row.thread, kind="request", status__lt=300)
    if not (before := thread.filter(ts__lt=row.ts).order_by("ts", "id").last()):
        return None
    prompt, read = before.cache_read + before.cache_write + before.fresh_input, row.cache_read_rate or 0.0
    tokens = min(prompt - row.cache_read, row.cache_write or row.fresh_input)
    if tokens <= 0:
        return None
    paid = (row.cache_write_usd or 0.0) / row.cache_write if row.cache_write else row.input_rate
    lifetime = (
        lifetime_of(before.provider, before.model, before.cache_ttl, before.cache_write, before.cache_write_1h)
        or FIVE_MINUTES
    )
    gap = row.gap_ms / 1000
    pings = max(1, math.ceil((gap - lifetime) / idle_seconds(CacheConfig(), lifetime)))
    premium = (row.cache_write_1h_rate or 0.0) - (row.cache_write_rate or 0.0)
    return PauseCost(
        gap_ms=row.gap_ms,
        lifetime_s=lifetime,
        tokens=tokens,
        usd=tokens * (paid - read),
        pings=pings,
        pings_usd=pings * prompt * read,
        one_hour_usd=tokens * premium if premium > 0 and lifetime < gap <= HOUR else None,
    )
