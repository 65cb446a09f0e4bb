"""Billed tokens and their rates, the same for every dialect."""

from dataclasses import dataclass
from typing import Self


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
