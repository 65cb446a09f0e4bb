"""The sums that every view shares, and the one place where dollars are added up."""

# mypy: disable-error-code="prop-decorator"

from collections.abc import Mapping
from typing import Any

from django.db.models import Aggregate, Count, Expression, F, Q, QuerySet, Sum
from pydantic import BaseModel, ConfigDict, Field, computed_field

from dashboard.filters import Selection

Measures = Mapping[str, Aggregate]
Sums = dict[str, Any]


class Report(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, json_schema_serialization_defaults_required=True)


def ratio(part: float | None, whole: float | None, scale: float = 1) -> float | None:
    return None if part is None or not whole else scale * part / whole


def percent(part: float | None, whole: float | None) -> float | None:
    return ratio(part, whole, 100)


def sums(*columns: str) -> Measures:
    return {column: Sum(column) for column in columns}


def count_of(*conditions: Q, **lookups: Any) -> Count:
    return Count("ts", filter=Q(*conditions, **lookups))


def measure(rows: QuerySet[Any], measures: Measures) -> Sums:
    """A sum over no known value is left out."""
    found = rows.aggregate(**{f"m_{name}": aggregate for name, aggregate in measures.items()})
    return {name: value for name, value in zip(measures, found.values(), strict=True) if value is not None}


def measure_by(rows: QuerySet[Any], key: Expression | F, measures: Measures) -> dict[Any, Sums]:
    aliased = {f"m_{name}": aggregate for name, aggregate in measures.items()}
    groups = rows.values(group=key).annotate(**aliased).order_by().values_list("group", *aliased)
    return {
        group: {name: value for name, value in zip(measures, values, strict=True) if value is not None}
        for group, *values in groups
    }


TRAFFIC: Measures = {
    "requests": Count("*"),
    "priced_requests": Count("cost_usd"),
    "incomplete_rows": count_of(~Q(token_accounting="complete")),
    "cache_misses": count_of(~Q(cache_miss_reason__in=("hit", "unknown"))),
    "billed": Sum("cost_usd"),
    "baseline": Sum("baseline_cost_usd"),
    **sums("tokens_before", "tokens_after", "saved_unique", "fresh_input", "cache_read", "cache_write"),
    **sums("output_tokens", "attempted_tokens", "frozen_tokens", "expands", "expand_tokens", "reverts"),
    **sums("cg_llm_cost_usd", "cachesplit_saved_usd", "decl_filter_usd", "keepalive_saved_usd"),
    **sums("filtered_decl_tokens", "cg_latency_ms", "upstream_ms"),
}
OVERHEAD: Measures = {
    "keepalive_pings": count_of(kind="ping"),
    "keepalive_ping_usd": Sum("cost_usd", filter=Q(kind="ping")),
    "manual_ping_count": count_of(kind="manual_ping"),
    "manual_ping_usd": Sum("cost_usd", filter=Q(kind="manual_ping")),
    "manual_ping_avoided_usd": Sum("keepalive_saved_usd", filter=Q(kind="manual_ping")),
    "unpriced_pings": count_of(~Q(kind="model_call"), cost_usd=None),
    "late_model_calls_usd": Sum("cg_llm_cost_usd"),
}


def totals(selection: Selection, more: Measures | None = None) -> Sums:
    """The fields of `Totals`, and any further sums over traffic."""
    traffic = measure(selection.traffic(), {**TRAFFIC, **(more or {})})
    return _joined(traffic, measure(selection.overhead(), OVERHEAD))


def totals_by(selection: Selection, key: Expression | F, more: Measures | None = None, *only: Q) -> dict[Any, Sums]:
    traffic = measure_by(selection.traffic().filter(*only), key, {**TRAFFIC, **(more or {})})
    overhead = measure_by(selection.overhead().filter(*only), key, OVERHEAD)
    return {group: _joined(traffic.get(group, {}), overhead.get(group, {})) for group in traffic | overhead}


def _joined(traffic: Sums, overhead: Sums) -> Sums:
    model_calls = traffic.get("cg_llm_cost_usd", 0.0) + overhead.get("late_model_calls_usd", 0.0)
    return traffic | overhead | {"cg_llm_cost_usd": model_calls}


class ManualPings(Report):
    count: int
    ping_usd: float
    saved_usd: float
    """Net of the pings' cost. An upper bound."""


class Totals(Report):
    """Dollars cover the priced requests. Where there are requests and none is priced, they are null."""

    requests: int = 0
    priced_requests: int = 0
    incomplete_rows: int = 0
    """Requests whose `token_accounting` is not `complete`."""
    cache_misses: int = 0
    tokens_before: int = 0
    tokens_after: int = 0
    saved_unique: int = 0
    fresh_input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output_tokens: int = 0
    attempted_tokens: int = 0
    frozen_tokens: int = 0
    expands: int = 0
    expand_tokens: int = 0
    reverts: int = 0
    filtered_decl_tokens: int = 0
    cg_llm_cost_usd: float = 0.0
    cachesplit_saved_usd: float = 0.0
    decl_filter_usd: float = 0.0
    keepalive_saved_usd: float = 0.0
    keepalive_pings: int = 0
    keepalive_ping_usd: float = 0.0
    unpriced_pings: int = 0

    billed: float = Field(0.0, exclude=True)
    baseline: float = Field(0.0, exclude=True)
    cg_latency_ms: float = Field(0.0, exclude=True)
    upstream_ms: float = Field(0.0, exclude=True)
    manual_ping_count: int = Field(0, exclude=True)
    manual_ping_usd: float = Field(0.0, exclude=True)
    manual_ping_avoided_usd: float = Field(0.0, exclude=True)

    def _if_priced(self, usd: float) -> float | None:
        return usd if usd or self.priced_requests or not self.requests else None

    @computed_field
    @property
    def unpriced_requests(self) -> int:
        return self.requests - self.priced_requests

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

    @computed_field
    @property
    def cg_latency_ms_avg(self) -> float:
        return ratio(self.cg_latency_ms, self.requests) or 0.0

    @computed_field
    @property
    def upstream_ms_avg(self) -> float:
        return ratio(self.upstream_ms, self.requests) or 0.0
