"""The cost model of the cache analysis: the recorded rates, and what the viewer puts in their place."""

import math
from collections.abc import Sequence
from dataclasses import astuple, replace
from functools import cache
from typing import Annotated

from pydantic import BaseModel, Field, field_validator

from dashboard.cache.history import CacheRow
from dashboard.cache.profile import median_prefix, split
from dashboard.filters import Text
from dashboard.reports.totals import Report, ratio
from proxy.cachemodel.config import MAX_PINGS, CacheConfig
from proxy.cachemodel.lifetimes import FIVE_MINUTES
from proxy.cachemodel.policies.base import Policy
from proxy.cachemodel.simulation import Rules, SimulatedTurn
from proxy.routes.registry import OPENAI_PROVIDERS
from proxy.usage import Rates

_MILLION = 1e6
_SMALLEST_CACHED = 1024
Multiplier = Annotated[float | None, Field(ge=0, le=1000)]


def _parse(rate: str) -> tuple[str, list[float | None]]:
    """A model's name may itself hold a colon."""
    model, *texts = rate.rsplit(":", 5)
    try:
        values = [float(text) / _MILLION if text.strip() else None for text in texts]
    except ValueError:
        values = []
    if len(values) != 5 or not all(value is None or 0 <= value <= 1 for value in values):
        raise ValueError("write MODEL:IN:OUT:READ:WRITE_5M:WRITE_1H, in dollars per million tokens; a blank keeps")
    return model, values


class Assumptions(BaseModel):
    mult_read: Multiplier = Field(None, description="Of the input rate. By default each model's own.")
    mult_w5m: Multiplier = None
    mult_w1h: Multiplier = None
    rate: list[Text] = Field([], max_length=200, description="MODEL:IN:OUT:READ:WRITE_5M:WRITE_1H, USD per million.")
    x: float = Field(280, ge=30, le=86400, description="Seconds between pings on a 5-minute cache.")
    x1h: float = Field(3360, ge=30, le=86400)
    k: int = Field(2, ge=0, le=MAX_PINGS, description="Pings in one pause.")
    hit_refresh: bool = Field(True, description="A read renews the lifetime.")
    ping_refresh: bool = True
    zero_gen: bool = Field(False, description="A ping is billed no output, whatever `ping_out` says.")
    ping_in: int = Field(0, ge=0, le=1_000_000, description="Fresh tokens that a ping adds.")
    ping_out: int = Field(0, ge=0, le=1_000_000)

    @field_validator("rate")
    @classmethod
    def _readable(cls, rates: list[str]) -> list[str]:
        return [rate for rate in rates if rate and _parse(rate)]

    def rules(self, policy: Policy, now: float = math.inf) -> Rules:
        """A strategy's policy runs under that strategy's floors and ceiling; the plain forms have none."""
        live = policy.name in ("auto", "adaptive")
        schedule = {"keepalive_idle_seconds": self.x, "keepalive_idle_seconds_1h": self.x1h}
        limits = {"keepalive_max_pings": self.k} | ({} if live else {"keepalive_max_usd_per_ping": math.inf})
        return Rules(
            config=CacheConfig(strategy=policy.name if live else "auto").model_copy(update=schedule | limits),
            hit_refresh=self.hit_refresh,
            ping_refresh=self.ping_refresh,
            ping_input=self.ping_in,
            ping_output=0 if self.zero_gen else self.ping_out,
            ends_at=now,
        )


class Pricer:
    def __init__(self, assumptions: Assumptions) -> None:
        self._multipliers = assumptions.mult_read, assumptions.mult_w5m, assumptions.mult_w1h
        self._edited = dict(map(_parse, assumptions.rate))
        self.rates = cache(self._rates)

    def _rates(self, model: str, recorded: Rates | None) -> Rates | None:
        """A model with no price gets one once its input and output rates are both given."""
        given = self._edited.get(model, [None] * 5)
        if recorded is None and (given[0] is None or given[1] is None):
            return None
        base = recorded if recorded and recorded.input else replace(_USUAL, output=recorded.output if recorded else 0)
        fresh = given[0] if given[0] is not None else recorded.input if recorded else 0.0
        tiers = [
            rate if rate is not None else fresh * multiplier if multiplier is not None else own * (fresh / base.input)
            for rate, multiplier, own in zip(given[2:], self._multipliers, astuple(base)[2:], strict=True)
        ]
        return Rates(fresh, base.output if given[1] is None else given[1], *tiers)

    def turns(self, rows: Sequence[CacheRow]) -> list[SimulatedTurn]:
        """Those with a price."""
        turns: list[SimulatedTurn] = []
        expected: dict[tuple[str, ...], int] = {}
        for row in rows:
            if rates := self.rates(row.model, row.rates):
                turns.append(_turn(row, rates, follows=expected.get(row.conversation) == row.ts))
                expected[row.conversation] = row.idle_ms is not None and row.ts + row.idle_ms
        return turns


_USUAL = Rates(input=1, output=0, cache_read=0.1, cache_write=1.25, cache_write_1h=2)


def _turn(row: CacheRow, rates: Rates, *, follows: bool) -> SimulatedTurn:
    """Where the request before is not in the analysis, what this one read stands under every policy."""
    prompt, lifetime = row.cached + row.fresh_input, row.lifetime
    recorded = FIVE_MINUTES if lifetime is None else lifetime
    automatic = row.provider in OPENAI_PROVIDERS
    # With no marks, or where writes are not reported, the whole prompt could have been cached.
    prefix = prompt if (automatic or not recorded) and prompt >= _SMALLEST_CACHED else row.cached
    return SimulatedTurn(
        conversation=row.conversation,
        account=row.tenant_id,
        at=row.ts / 1000,
        gap=None if row.idle_ms is None else row.idle_ms / 1000,
        rates=rates,
        prefix=prefix,
        fresh=prompt - prefix,
        output=row.output_tokens,
        shared=0 if row.hit and follows else row.cache_read,
        must_miss=row.cache_miss_reason in ("prefix_change", "cold_start"),
        pingable=row.pingable,
        main=not row.thread,
        one_shot=bool(row.one_shot),
        waiting_for=row.waiting_for,
        stop_reason=row.stop_reason,
        asked=FIVE_MINUTES if row.lengthened else recorded,
        recorded=recorded,
        automatic=recorded if automatic else 0,
    )


class ModelPrices(Report):
    """Rates are dollars per million tokens, as of the model's newest request; all are null with no price."""

    model: str
    requests: int
    input: float | None = None
    output: float | None = None
    cache_read: float | None = None
    write_5m: float | None = None
    write_1h: float | None = None
    mult_read: float | None = None
    mult_w5m: float | None = None
    mult_w1h: float | None = None
    uncached_usd: float | None = None
    """This and the three below are for the median prefix."""
    read_usd: float | None = None
    write_5m_usd: float | None = None
    write_1h_usd: float | None = None


class Pricing(Report):
    prefix_tokens: float | None
    """The median cached prefix, among requests that have one."""
    models: list[ModelPrices]


def pricing(rows: Sequence[CacheRow], assumptions: Assumptions) -> Pricing:
    prefix, pricer = median_prefix(rows), Pricer(assumptions)
    models = [
        ModelPrices(model=model, requests=len(own), **_figures(pricer.rates(model, own[-1].rates), prefix))
        for model, own in split(rows, lambda row: row.model).items()
    ]
    return Pricing(prefix_tokens=prefix, models=models)


def _figures(rates: Rates | None, prefix: float | None) -> dict[str, float | None]:
    if rates is None:
        return {}
    tiers = rates.cache_read, rates.cache_write, rates.cache_write_1h
    names = "input", "output", "cache_read", "write_5m", "write_1h"
    costs = zip(("uncached_usd", "read_usd", "write_5m_usd", "write_1h_usd"), (rates.input, *tiers), strict=True)
    multipliers = zip(("mult_read", "mult_w5m", "mult_w1h"), tiers, strict=True)
    return {
        **{name: round(rate * _MILLION, 9) for name, rate in zip(names, astuple(rates), strict=True)},
        **{name: prefix and prefix * rate for name, rate in costs},
        **{name: ratio(rate, rates.input) for name, rate in multipliers},
    }
