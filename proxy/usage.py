"""What is billed and at what rates, the same for every dialect."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

Fee = Literal["web_searches", "storage_searches"]
"""As genai-prices names them."""


@dataclass(frozen=True, slots=True)
class Usage:
    """The three input tiers do not overlap. `cache_write_1h` is the part of `cache_write` kept for an hour."""

    fresh_input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    output_tokens: int = 0

    @property
    def prompt(self) -> int:
        return self.fresh_input + self.cache_read + self.cache_write

    def __add__(self, other: Self) -> "Usage":
        return Usage(
            self.fresh_input + other.fresh_input,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            self.cache_write_1h + other.cache_write_1h,
            self.output_tokens + other.output_tokens,
        )


@dataclass(frozen=True, slots=True)
class Rates:
    """Dollars per single token."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float

    def write_cost(self, usage: Usage) -> float:
        short = usage.cache_write - usage.cache_write_1h
        return short * self.cache_write + usage.cache_write_1h * self.cache_write_1h

    def cost(self, usage: Usage) -> float:
        return (
            usage.fresh_input * self.input
            + usage.cache_read * self.cache_read
            + self.write_cost(usage)
            + usage.output_tokens * self.output
        )


class Pass(NamedTuple):
    """One run of a model. With no name, it is the model that was asked."""

    model: str
    usage: Usage


@dataclass(frozen=True, kw_only=True)
class Billed:
    """All that the provider charges for in one reply. `Prices.charge` turns it into dollars."""

    usage: Usage | None = None
    """Of the pass in which the model that answered read the request."""
    other_passes: tuple[Pass, ...] = ()
    """Further steps after a server tool, an advisor, a compaction, a model that declined."""
    fallback: str = ""
    """The model that answered in place of the one that was asked."""
    fees: Mapping[Fee, int] = field(default_factory=dict)
    """How often each tool with a price of its own was used."""
    tariff: Mapping[str, str] = field(default_factory=dict)
    """What else bears on the price: `speed`, `service_tier`, `inference_geo`."""

    @property
    def passes(self) -> list[Pass]:
        return [Pass(self.fallback, self.usage), *self.other_passes] if self.usage else []

    @property
    def total(self) -> Usage:
        return sum((each.usage for each in self.passes), Usage())


@dataclass(frozen=True, kw_only=True)
class Charge:
    """The dollars of one or more replies."""

    passes: tuple[tuple[Usage, Rates], ...]
    fees_usd: float = 0.0
    complete: bool = True
    """Every pass and fee had a price."""

    @property
    def rates(self) -> Rates:
        """Those of the model that answered."""
        return self.passes[0][1]

    @property
    def usd(self) -> float:
        return self.fees_usd + sum(rates.cost(usage) for usage, rates in self.passes)

    def __add__(self, other: Self) -> "Charge":
        return Charge(
            passes=self.passes + other.passes,
            fees_usd=self.fees_usd + other.fees_usd,
            complete=self.complete and other.complete,
        )
