"""The sums that every view shares, and the one place where dollars are added up."""

# mypy: disable-error-code="prop-decorator"

from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, Field, computed_field, create_model

from proxy.field_docs import add_field_docs
from proxy.savings import LINES, lines_usd


class Report(BaseModel):
    model_config = ConfigDict(
        defer_build=True, json_schema_extra=add_field_docs, json_schema_serialization_defaults_required=True
    )


def ratio(part: float | None, whole: float | None, scale: float = 1) -> float | None:
    return None if part is None or not whole else scale * part / whole


def percent(part: float | None, whole: float | None) -> float | None:
    return ratio(part, whole, 100)


if TYPE_CHECKING:

    class _Lines(BaseModel):
        cachesplit_saved_usd: float = 0.0
        keepalive_saved_usd: float = 0.0

else:
    _fields: dict[str, Any] = {name: (float, Field(0.0, description=line.description)) for name, line in LINES.items()}
    _Lines = create_model("Lines", **_fields)


class ManualPings(Report):
    count: int
    ping_usd: float
    saved_usd: float
    """Minus their cost. What one earns is on the request that then read the cache, in `keepalive_saved_usd`."""


class Totals(Report, _Lines):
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
    keepalive_pings: int = 0
    keepalive_ping_usd: float = 0.0
    unpriced_pings: int = 0

    billed_usd: float = Field(0.0, exclude=True)
    baseline_usd: float = Field(0.0, exclude=True)
    manual_ping_count: int = Field(0, exclude=True)
    manual_ping_usd: float = Field(0.0, exclude=True)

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
        return self._if_priced(self.billed_usd)

    @computed_field
    @property
    def baseline_cost_usd(self) -> float | None:
        return self._if_priced(self.baseline_usd)

    @computed_field
    @property
    def added_usd(self) -> float:
        """Pings and our own model calls."""
        return self.cg_llm_cost_usd + self.keepalive_ping_usd + self.manual_ping_usd

    @computed_field
    @property
    def spent_usd(self) -> float | None:
        """`cost_usd` + `added_usd`."""
        return self._if_priced(self.billed_usd + self.added_usd)

    @computed_field
    @property
    def net_saved_usd(self) -> float | None:
        """The baseline, less the bill and our own model calls."""
        return self._if_priced(self.baseline_usd - self.billed_usd - self.cg_llm_cost_usd)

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
        saved = 0.0 - self.manual_ping_usd
        return ManualPings(count=self.manual_ping_count, ping_usd=self.manual_ping_usd, saved_usd=saved)

    @computed_field
    @property
    def cache_strategy_saved_usd(self) -> float:
        """Planned and manual pings, net of their cost. An upper bound."""
        return lines_usd(vars(self), "cache") - self.keepalive_ping_usd - self.manual_ping_usd

    @computed_field
    @property
    def preset_saved_usd(self) -> float:
        """`net_saved_usd`, and the lines that are the preset's doing."""
        return (self.net_saved_usd or 0.0) + lines_usd(vars(self), "preset")

    @computed_field
    @property
    def total_saved_usd(self) -> float | None:
        """`without_usd` - `spent_usd`: the net of every line."""
        return self._if_priced(self.baseline_usd - self.billed_usd + lines_usd(vars(self)) - self.added_usd)

    @computed_field
    @property
    def without_usd(self) -> float | None:
        """What would have been spent without context-guru."""
        return self._if_priced(self.baseline_usd + lines_usd(vars(self)))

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
