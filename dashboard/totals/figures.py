"""The figures that are kept for good. Each is a column of `Total`, so a new one needs `manage.py makemigrations`."""

from django.db.models import Count, Q, Sum

from dashboard.reports.measures import IS_TRAFFIC, Query, count_of, sums, traffic_sums
from proxy.savings import LINES

_PREFIX_CHANGED = IS_TRAFFIC & Q(cache_miss_reason="prefix_change")
_KEPT_WARM = IS_TRAFFIC & Q(keepalive_saved_usd__gt=0)

TOTALS = Query(
    {
        "requests": Count("*"),
        "billed_usd": Sum("cost_usd"),
        "baseline_usd": Sum("baseline_cost_usd"),
        **sums(*LINES, "tokens_before", "tokens_after", "saved_unique"),
        **sums("fresh_input", "cache_read", "cache_write", "output_tokens"),
    },
    {
        "unpriced_requests": count_of(IS_TRAFFIC, cost_usd=None),
        "incomplete_rows": count_of(IS_TRAFFIC, ~Q(token_accounting="complete")),
        **sums("cg_llm_cost_usd"),
        "keepalive_pings": count_of(kind="ping"),
        "keepalive_ping_usd": Sum("cost_usd", filter=Q(kind="ping")),
        "manual_ping_count": count_of(kind="manual_ping"),
        "manual_ping_usd": Sum("cost_usd", filter=Q(kind="manual_ping")),
        "unpriced_pings": count_of(kind__in=("ping", "manual_ping"), cost_usd=None),
    },
)
"""The fields of `Totals`."""
ACTIVITY = TOTALS | Query(
    sums("attempted_tokens", "frozen_tokens", "filtered_decl_tokens", "cg_latency_ms", "upstream_ms"),
    {
        "cache_misses": count_of(IS_TRAFFIC, ~Q(cache_miss_reason__in=("hit", "unknown"))),
        **traffic_sums("expands", "expand_tokens", "reverts"),
    },
)
"""The fields of `Activity`."""
KEPT = ACTIVITY | Query(
    {
        **sums("fresh_usd", "cache_read_usd", "cache_write_usd", "output_usd", "fees_usd", "cache_saved_usd"),
        **sums("marker_usd", "expand_tool_usd", "recovery_usd", "frozen_read_usd", "frozen_write_risk_usd"),
        **sums("replay_projected_tokens"),
        "subscription_requests": count_of(subscription=True),
        "imported_requests": count_of(imported=True),
        "split_requests": count_of(split_stable_tokens__gt=0),
    },
    {
        **traffic_sums("rewrite_usd", "potential_saved_tokens", "potential_saved_usd"),
        **sums("unpriced_model_calls"),
        "other_calls": count_of(~IS_TRAFFIC),
        "observed_requests": count_of(IS_TRAFFIC, potential_saved_tokens__isnull=False),
        "split_tail_moved": count_of(IS_TRAFFIC, split_stable_tokens__gt=0, split_tail_moved=True),
        "split_credited": count_of(IS_TRAFFIC, cachesplit_saved_usd__gt=0),
        "keepalive_misses_avoided": count_of(_KEPT_WARM),
        "kept_warm_tokens": Sum("cache_read", filter=_KEPT_WARM),
        "prefix_change_cost_all_usd": Sum("cost_usd", filter=_PREFIX_CHANGED),
        "prefix_change_cost_usd": Sum("cost_usd", filter=_PREFIX_CHANGED & Q(follows_mutation=True)),
        "prefix_change_after_mutation": count_of(_PREFIX_CHANGED, follows_mutation=True),
    },
)
"""All of them. A name that ends in `_usd` or `_ms` is a float, and any other a whole number."""
