"""The Overview's figures."""

from collections import Counter
from itertools import takewhile

from django.db.models import Count

from dashboard.filters import Selection
from dashboard.inventory.reports.self_removed import self_removed_usd
from dashboard.reports import explanations
from dashboard.reports.explanations import Denominator, SavingExplanation, WaterfallStep
from dashboard.reports.matches import Matches
from dashboard.reports.measures import Sums
from dashboard.reports.totals import Activity, Report, percent, ratio
from dashboard.totals.figures import ACTIVITY, KEPT
from dashboard.totals.reading import TotalsSource

_COUNTED = ("token_accounting", "cache_miss_reason", "uncompressed_reason")
_TIMED = ("cg_latency_ms", "upstream_ms")
TIMED_REQUESTS = 5000
_LATEST_REQUESTS = 100


class TierCosts(Report):
    """At the rates in force when each request was made."""

    fresh_usd: float
    cache_read_usd: float
    cache_write_usd: float
    output_usd: float
    fees_usd: float
    """Such as web searches."""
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


class Failing(Report):
    """The newest requests, where all of them failed."""

    requests: int
    """In a row, counted up to 100."""
    status: int
    """Of the newest."""
    id: int


class LeanStats(Activity):
    since: int | None
    until: int | None
    requests_since: int | None
    """Set if the filters need single requests, and some from before this instant have been removed."""


class Stats(LeanStats):
    sessions: int = 0
    first_ts: int | None = None
    last_ts: int | None = None
    subscription_requests: int = 0
    """Their dollars are API-equivalent."""
    imported_requests: int = 0
    failing: Failing | None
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
    self_removed_usd: float | None
    """Modelled, and the user's own doing: part of `total_reduced_usd` only."""
    total_reduced_usd: float | None
    addressable_saved_pct: float | None
    """`total_saved_usd`, of what the input side would have cost."""
    cache_saved_usd: float = 0.0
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
    cg_latency_ms_p95: float | None = None
    """Of the newest 5,000 requests that are still stored."""
    upstream_ms_p95: float | None = None

    accounting: dict[str, int]
    cache_miss: dict[str, int]
    uncompressed: dict[str, int]
    savings: list[SavingExplanation]
    """Adds up to `total_saved_usd`."""
    denominators: list[Denominator]
    waterfall: list[WaterfallStep]
    tier_costs: TierCosts
    safety_cost: SafetyCost


def lean_stats(selection: Selection) -> LeanStats:
    source = TotalsSource(selection)
    return LeanStats(
        since=selection.since, until=selection.until, requests_since=source.requests_since, **source.total(ACTIVITY)
    )


def stats(selection: Selection, *, diagnostics: bool = True) -> Stats:
    source = TotalsSource(selection)
    found = source.total(KEPT)
    total, tiers = Activity(**found), _tier_costs(found)
    self_removed = self_removed_usd(Matches(selection)) if diagnostics else None
    safety = _safety_cost(total, found)
    accounting, cache_miss, uncompressed = _reasons(source, selection)
    uncompressed.pop("", None)
    first_ts, last_ts = (total.requests and source.first_and_last()) or (None, None)
    replay = max(total.saved - total.saved_unique, 0)
    saved = total.total_saved_usd
    return Stats(
        **found,
        **(_p95s(selection) if diagnostics else {}),
        sessions=source.sessions(),
        failing=_failing(selection) if total.requests else None,
        accounting=accounting,
        cache_miss=cache_miss,
        uncompressed=uncompressed,
        first_ts=first_ts,
        last_ts=last_ts,
        requests_since=source.requests_since,
        since=selection.since,
        until=selection.until,
        potential_saved_pct=percent(found.get("potential_saved_usd"), total.spent_usd),
        saved_gross=total.saved,
        saved_adjusted=total.saved_unique - total.expand_tokens,
        overcount_ratio=ratio(total.saved, total.saved_unique),
        replay_tokens=replay,
        replay_realized_pct=percent(replay, found.get("replay_projected_tokens")),
        expand_rate=ratio(total.expands, total.requests),
        passthroughs=sum(uncompressed.values()),
        cache_hit_pct=percent(total.cache_read, total.fresh_input + total.cache_read + total.cache_write),
        self_removed_usd=self_removed,
        total_reduced_usd=None if saved is None or self_removed is None else saved + self_removed,
        addressable_saved_pct=percent(saved, (total.without_usd or 0.0) - tiers.output_usd - tiers.fees_usd),
        prefix_change_requests=cache_miss.get("prefix_change", 0),
        savings=explanations.savings(total, kept_warm_tokens=found.get("kept_warm_tokens", 0)),
        denominators=explanations.denominators(total),
        waterfall=explanations.waterfall(total, own_costs=_own_costs(found), self_removed_usd=self_removed),
        tier_costs=tiers,
        safety_cost=safety,
    )


def _reasons(source: TotalsSource, selection: Selection) -> list[dict[str, int]]:
    """For each column of `_COUNTED`, how many requests have each value."""
    if source.is_kept:
        counts = source.counts()
        return [dict(counts[column]) for column in _COUNTED]
    found = [Counter[str]() for _ in _COUNTED]
    for *values, requests in selection.traffic().values_list(*_COUNTED).annotate(Count("ts")).order_by():
        for counter, value in zip(found, values, strict=True):
            counter[value] += requests
    return [dict(counter) for counter in found]


def _failing(selection: Selection) -> Failing | None:
    latest = selection.traffic().order_by("-ts").values("id", "status")[:_LATEST_REQUESTS]
    failed = list(takewhile(lambda row: row["status"] >= 400, latest))
    return Failing(requests=len(failed), **failed[0]) if failed else None


def _p95s(selection: Selection) -> dict[str, float]:
    newest = list(selection.traffic().order_by("-ts").values_list(*_TIMED)[:TIMED_REQUESTS])
    return {
        f"{column}_p95": sorted((row[place] for row in newest), reverse=True)[len(newest) // 20] if newest else 0.0
        for place, column in enumerate(_TIMED)
    }


def _tier_costs(found: Sums) -> TierCosts:
    names = ("fresh_usd", "cache_read_usd", "cache_write_usd", "output_usd", "fees_usd")
    tiers = {name: found.get(name, 0.0) for name in names}
    total, billed = sum(tiers.values()), found.get("billed_usd", 0.0)
    return TierCosts(
        **tiers,
        addressable_usd=total - tiers["output_usd"] - tiers["fees_usd"],
        total_usd=total,
        stored_usd=billed,
        drift_pct=percent(total - billed, billed),
    )


def _own_costs(found: Sums) -> dict[str, float]:
    return {name: found.get(name, 0.0) for name in ("marker_usd", "expand_tool_usd", "recovery_usd", "rewrite_usd")}


def _safety_cost(total: Activity, found: Sums) -> SafetyCost:
    read, own = found.get("frozen_read_usd"), _own_costs(found)
    return SafetyCost(
        **own,
        frozen_tokens=total.frozen_tokens,
        frozen_read_usd=read,
        frozen_write_risk_usd=found.get("frozen_write_risk_usd"),
        priced=read is not None,
        restored_tokens=total.expand_tokens,
        reverted_runs=total.reverts,
        cg_llm_cost_usd=total.cg_llm_cost_usd,
        total_usd=sum(own.values()) + total.cg_llm_cost_usd,
        cg_latency_ms_avg=total.cg_latency_ms_avg,
    )
