"""The sums that every view shares, and the one place where dollars are added up."""

# mypy: disable-error-code="prop-decorator"

from django.db.models import Count, Q, Sum
from pydantic import BaseModel, ConfigDict, Field, computed_field

from dashboard.reports.measures import IS_TRAFFIC, Query, count_of, sums, traffic_sums


class Report(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, json_schema_serialization_defaults_required=True)


def ratio(part: float | None, whole: float | None, scale: float = 1) -> float | None:
    return None if part is None or not whole else scale * part / whole


def percent(part: float | None, whole: float | None) -> float | None:
    return ratio(part, whole, 100)


SESSIONS = Query({"sessions": Count("session_key", distinct=True)})
TOTALS = Query(
    {
        "requests": Count("*"),
        "billed": Sum("cost_usd"),
        "baseline": Sum("baseline_cost_usd"),
        **sums("tokens_before", "tokens_after", "saved_unique", "decl_filter_usd"),
        **sums("fresh_input", "cache_read", "cache_write", "output_tokens"),
    },
    {
        "unpriced_requests": count_of(IS_TRAFFIC, cost_usd=None),
        "incomplete_rows": count_of(IS_TRAFFIC, ~Q(token_accounting="complete")),
        **sums("cg_llm_cost_usd"),
        **traffic_sums("cachesplit_saved_usd", "keepalive_saved_usd"),
        "keepalive_pings": count_of(kind="ping"),
        "keepalive_ping_usd": Sum("cost_usd", filter=Q(kind="ping")),
        "manual_ping_count": count_of(kind="manual_ping"),
        "manual_ping_usd": Sum("cost_usd", filter=Q(kind="manual_ping")),
        "manual_ping_avoided_usd": Sum("keepalive_saved_usd", filter=Q(kind="manual_ping")),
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


class ManualPings(Report):
    count: int
    ping_usd: float
    saved_usd: float
    """Net of the pings' cost. An upper bound."""


class Totals(Report):
    """Dollars cover the priced requests. Where there are requests and none is priced, they are null."""

    requests: int = 0
    unpriced_requests: int = 0
    incomplete_rows: int = 0
    """Requests whose `token_accounting` is not `complete`."""
    tokens_before: int = 0
    tokens_after: int = 0
    saved_unique: int = 0
    fresh_input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output_tokens: int = 0
    cg_llm_cost_usd: float = 0.0
    cachesplit_saved_usd: float = 0.0
    decl_filter_usd: float = 0.0
    keepalive_saved_usd: float = 0.0
    keepalive_pings: int = 0
    keepalive_ping_usd: float = 0.0
    unpriced_pings: int = 0

    billed: float = Field(0.0, exclude=True)
    baseline: float = Field(0.0, exclude=True)
    manual_ping_count: int = Field(0, exclude=True)
    manual_ping_usd: float = Field(0.0, exclude=True)
    manual_ping_avoided_usd: float = Field(0.0, exclude=True)

    def _if_priced(self, usd: float) -> float | None:
        return usd if usd or self.priced_requests or not self.requests else None

    @computed_field
    @property
    def priced_requests(self) -> int:
        return self.requests - self.unpriced_requests

    @computed_field
    @property
    def saved(self) -> int:
        """Gross tokens: a removal counts again on every turn that would have resent it."""
        return self.tokens_before - self.tokens_after

    @computed_field
    @property
    def cost_usd(self) -> float | None:
        """What the provider billed for traffic."""
        return self._if_priced(self.billed)

    @computed_field
    @property
    def baseline_cost_usd(self) -> float | None:
        return self._if_priced(self.baseline)

    @computed_field
    @property
    def added_usd(self) -> float:
        """Pings and our own model calls."""
        return self.cg_llm_cost_usd + self.keepalive_ping_usd + self.manual_ping_usd

    @computed_field
    @property
    def spent_usd(self) -> float | None:
        """`cost_usd` + `added_usd`."""
        return self._if_priced(self.billed + self.added_usd)

    @computed_field
    @property
    def net_saved_usd(self) -> float | None:
        """The baseline, less the bill and our own model calls."""
        return self._if_priced(self.baseline - self.billed - self.cg_llm_cost_usd)

    @computed_field
    @property
    def saved_usd(self) -> float | None:
        """The same as `net_saved_usd`."""
        return self.net_saved_usd

    @computed_field
    @property
    def keepalive_net_usd(self) -> float:
        return self.keepalive_saved_usd - self.keepalive_ping_usd

    @computed_field
    @property
    def manual_pings(self) -> ManualPings:
        saved = self.manual_ping_avoided_usd - self.manual_ping_usd
        return ManualPings(count=self.manual_ping_count, ping_usd=self.manual_ping_usd, saved_usd=saved)

    @computed_field
    @property
    def cache_strategy_saved_usd(self) -> float:
        """Planned and manual pings, net of their cost. An upper bound."""
        return self.keepalive_net_usd + self.manual_ping_avoided_usd - self.manual_ping_usd

    @computed_field
    @property
    def preset_saved_usd(self) -> float:
        """`net_saved_usd` + `cachesplit_saved_usd`."""
        return (self.net_saved_usd or 0.0) + self.cachesplit_saved_usd

    @computed_field
    @property
    def total_saved_usd(self) -> float | None:
        """`cache_strategy_saved_usd` + `preset_saved_usd` + `decl_filter_usd`."""
        return self._if_priced(self.cache_strategy_saved_usd + self.preset_saved_usd + self.decl_filter_usd)

    @computed_field
    @property
    def without_usd(self) -> float | None:
        """What would have been spent without context-guru."""
        return self._if_priced((self.spent_usd or 0.0) + (self.total_saved_usd or 0.0))

    @computed_field
    @property
    def total_saved_pct(self) -> float | None:
        """Of `without_usd`."""
        return percent(self.total_saved_usd, self.without_usd)


class Activity(Totals):
    """Totals, with what the pipeline did and how long it took."""

    attempted_tokens: int = 0
    frozen_tokens: int = 0
    filtered_decl_tokens: int = 0
    cache_misses: int = 0
    expands: int = 0
    expand_tokens: int = 0
    reverts: int = 0
    cg_latency_ms: float = Field(0.0, exclude=True)
    upstream_ms: float = Field(0.0, exclude=True)

    @computed_field
    @property
    def cg_latency_ms_avg(self) -> float:
        return ratio(self.cg_latency_ms, self.requests) or 0.0

    @computed_field
    @property
    def upstream_ms_avg(self) -> float:
        return ratio(self.upstream_ms, self.requests) or 0.0
