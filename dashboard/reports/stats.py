"""The Overview's figures."""

from collections.abc import Iterable
from typing import Any, get_args

from django.conf import settings
from django.db.models import Count, F, Max, Min, Q, Sum
from django.db.models.functions import Least
from django.utils.module_loading import import_string

from dashboard.filters import Selection
from dashboard.reports import explanations
from dashboard.reports.explanations import Denominator, Saving, Step
from dashboard.reports.totals import Measures, Report, Sums, Totals, count_of, percent, ratio, sums, totals
from proxy.outcome import Accounting, CacheMiss, Uncompressed

_FROZEN_AND_READ = Least("frozen_tokens", "cache_read")
_PREFIX_CHANGED = Q(cache_miss_reason="prefix_change")
_COUNTED = {
    "accounting": ("token_accounting", get_args(Accounting)),
    "cache_miss": ("cache_miss_reason", get_args(CacheMiss)),
    "uncompressed": ("uncompressed_reason", [reason for reason in get_args(Uncompressed) if reason]),
}
_MEASURES: Measures = {
    "sessions": Count("session_key", distinct=True),
    "first_ts": Min("ts"),
    "last_ts": Max("ts"),
    **sums("fresh_usd", "cache_read_usd", "cache_write_usd", "output_usd", "replay_projected_tokens"),
    **sums("marker_usd", "expand_tool_usd", "recovery_usd", "rewrite_usd", "unpriced_model_calls"),
    **sums("potential_saved_tokens", "potential_saved_usd"),
    "observed_requests": Count("potential_saved_tokens"),
    "subscription_requests": count_of(subscription=True),
    "imported_requests": count_of(imported=True),
    "input_at_list_price": Sum((F("fresh_input") + F("cache_read") + F("cache_write")) * F("input_rate")),
    "frozen_read_usd": Sum(_FROZEN_AND_READ * F("cache_read_rate")),
    "frozen_write_usd": Sum(_FROZEN_AND_READ * F("cache_write_rate")),
    "split_requests": count_of(split_stable_tokens__gt=0),
    "split_tail_moved": count_of(split_stable_tokens__gt=0, split_tail_moved=True),
    "split_credited": count_of(cachesplit_saved_usd__gt=0),
    "keepalive_misses_avoided": count_of(keepalive_saved_usd__gt=0),
    "keepalive_tokens": Sum("cache_read", filter=Q(keepalive_saved_usd__gt=0)),
    "prefix_change_cost_all_usd": Sum("cost_usd", filter=_PREFIX_CHANGED),
    "prefix_change_cost_usd": Sum("cost_usd", filter=_PREFIX_CHANGED & Q(follows_mutation=True)),
    "prefix_change_after_mutation": count_of(_PREFIX_CHANGED, follows_mutation=True),
    **{
        f"{name}_{value}": count_of(Q((column, value)))
        for name, (column, values) in _COUNTED.items()
        for value in values
    },
}


class TierCosts(Report):
    """At the rates in force when each request was made."""

    fresh_usd: float
    cache_read_usd: float
    cache_write_usd: float
    output_usd: float
    addressable_usd: float
    """The input side, which is all that context-guru can lower."""
    total_usd: float
    stored_usd: float
    """The bill, which `total_usd` should equal."""
    drift_pct: float | None


class SafetyCost(Report):
    frozen_tokens: int
    frozen_read_usd: float | None
    """What the tokens that were left alone cost as cache reads."""
    frozen_write_risk_usd: float | None
    """How much more they would have cost, had we made the provider write them again."""
    priced: bool
    restored_tokens: int
    reverted_runs: int
    marker_usd: float
    expand_tool_usd: float
    recovery_usd: float
    rewrite_usd: float
    cg_llm_cost_usd: float
    total_usd: float
    """The five lines above. They are already taken off every saving."""
    cg_latency_ms_avg: float


class LeanStats(Totals):
    since: int | None
    until: int | None


class Stats(LeanStats):
    sessions: int = 0
    first_ts: int | None = None
    last_ts: int | None = None
    subscription_requests: int = 0
    """Their dollars are API-equivalent."""
    imported_requests: int = 0
    unpriced_model_calls: int = 0
    observed_requests: int = 0
    potential_saved_tokens: int = 0
    """What observe mode would have removed. Part of no saving."""
    potential_saved_usd: float | None = None
    potential_saved_pct: float | None
    """Of `spent_usd`."""

    saved_gross: int
    saved_adjusted: int
    """Unique, less what the model asked to have back."""
    overcount_ratio: float | None
    replay_tokens: int
    replay_projected_tokens: int = 0
    """The ceiling: every removal, kept out of every later request of its thread."""
    replay_realized_pct: float | None
    expand_rate: float | None
    """Recoveries per request."""
    passthroughs: int
    cache_hit_pct: float | None
    """The share of input tokens that were read from the cache."""

    marker_usd: float = 0.0
    expand_tool_usd: float = 0.0
    recovery_usd: float = 0.0
    rewrite_usd: float = 0.0
    self_removed_usd: float
    """Modelled, and the user's own doing: part of `total_reduced_usd` only."""
    total_reduced_usd: float | None
    addressable_saved_pct: float | None
    """`total_saved_usd`, of what the input side would have cost."""
    cache_saved_usd: float
    """What the provider's own cache saved. Not ours, and part of no total."""

    split_requests: int = 0
    split_tail_moved: int = 0
    split_credited: int = 0
    keepalive_misses_avoided: int = 0
    prefix_change_requests: int
    prefix_change_cost_all_usd: float = 0.0
    prefix_change_after_mutation: int = 0
    prefix_change_cost_usd: float = 0.0
    """Of those that followed a request which we changed. A correlation, so it is taken off nothing."""
    cg_latency_ms_p95: float
    upstream_ms_p95: float

    accounting: dict[str, int]
    cache_miss: dict[str, int]
    uncompressed: dict[str, int]
    savings: list[Saving]
    """Adds up to `total_saved_usd`."""
    denominators: list[Denominator]
    waterfall: list[Step]
    tier_costs: TierCosts
    safety_cost: SafetyCost


def lean_stats(selection: Selection) -> LeanStats:
    return LeanStats(since=selection.since, until=selection.until, **totals(selection))


def stats(selection: Selection) -> Stats:
    found = totals(selection, _MEASURES)
    total, tiers, self_removed = Totals(**found), _tier_costs(found), _self_removed_usd(selection)
    safety = _safety_cost(total, found)
    counts: dict[str, Any] = {name: _counts(found, name, values) for name, (_, values) in _COUNTED.items()}
    replay = max(total.saved - total.saved_unique, 0)
    saved = total.total_saved_usd
    return Stats(
        **found,
        **counts,
        since=selection.since,
        until=selection.until,
        potential_saved_pct=percent(found.get("potential_saved_usd"), total.spent_usd),
        saved_gross=total.saved,
        saved_adjusted=total.saved_unique - total.expand_tokens,
        overcount_ratio=ratio(total.saved, total.saved_unique),
        replay_tokens=replay,
        replay_realized_pct=percent(replay, found.get("replay_projected_tokens")),
        expand_rate=ratio(total.expands, total.requests),
        passthroughs=sum(counts["uncompressed"].values()),
        cache_hit_pct=percent(total.cache_read, total.fresh_input + total.cache_read + total.cache_write),
        self_removed_usd=self_removed,
        total_reduced_usd=None if saved is None else saved + self_removed,
        addressable_saved_pct=percent(saved, (total.without_usd or 0.0) - tiers.output_usd),
        cache_saved_usd=found.get("input_at_list_price", 0.0) - tiers.addressable_usd,
        prefix_change_requests=found["cache_miss_prefix_change"],
        cg_latency_ms_p95=_p95(selection, "cg_latency_ms", total.requests),
        upstream_ms_p95=_p95(selection, "upstream_ms", total.requests),
        savings=explanations.savings(total, kept_warm_tokens=found.get("keepalive_tokens", 0)),
        denominators=explanations.denominators(total),
        waterfall=explanations.waterfall(total, own_costs=_own_costs(found), self_removed_usd=self_removed),
        tier_costs=tiers,
        safety_cost=safety,
    )


def _counts(found: Sums, name: str, values: Iterable[str]) -> dict[str, int]:
    return {value: count for value in values if (count := found[f"{name}_{value}"])}


def _p95(selection: Selection, column: str, requests: int) -> float:
    slowest = selection.traffic().order_by(f"-{column}").values_list(column, flat=True)
    return next(iter(slowest[requests // 20 : requests // 20 + 1]), 0.0)


def _self_removed_usd(selection: Selection) -> float:
    """`DASHBOARD_SELF_REMOVED` names a function that prices the declarations which users dropped themselves."""
    path = settings.DASHBOARD_SELF_REMOVED
    return float(import_string(path)(selection)) if path else 0.0


def _tier_costs(found: Sums) -> TierCosts:
    tiers = {name: found.get(name, 0.0) for name in ("fresh_usd", "cache_read_usd", "cache_write_usd", "output_usd")}
    total, billed = sum(tiers.values()), found.get("billed", 0.0)
    return TierCosts(
        **tiers,
        addressable_usd=total - tiers["output_usd"],
        total_usd=total,
        stored_usd=billed,
        drift_pct=percent(total - billed, billed),
    )


def _own_costs(found: Sums) -> dict[str, float]:
    return {name: found.get(name, 0.0) for name in ("marker_usd", "expand_tool_usd", "recovery_usd", "rewrite_usd")}


def _safety_cost(total: Totals, found: Sums) -> SafetyCost:
    read, own = found.get("frozen_read_usd"), _own_costs(found)
    return SafetyCost(
        **own,
        frozen_tokens=total.frozen_tokens,
        frozen_read_usd=read,
        frozen_write_risk_usd=None if read is None else max(found["frozen_write_usd"] - read, 0.0),
        priced=read is not None,
        restored_tokens=total.expand_tokens,
        reverted_runs=total.reverts,
        cg_llm_cost_usd=total.cg_llm_cost_usd,
        total_usd=sum(own.values()) + total.cg_llm_cost_usd,
        cg_latency_ms_avg=total.cg_latency_ms_avg,
    )
