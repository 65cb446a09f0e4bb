"""What a provider promises about its prompt cache."""

import re
from dataclasses import dataclass

from proxy.model_ids import cloud_model
from proxy.usage import Rates

FIVE_MINUTES, HOUR = 300, 3600
_MARGIN = 60
_HOUR_SINCE = {"bedrock": (4, 5), "vertex": (4, 0)}
_GPT = re.compile(r"gpt-(\d+)(?:\.(\d+))?")


@dataclass(frozen=True)
class CacheLifetime:
    seconds: int
    """How long a prefix stays cached after a request starts; 0 if it is not cached."""
    longest: int
    """The longest that it might stay."""
    explicit: bool
    """Entries exist only at cache marks."""

    def cold_after(self, longest_before: int = 0) -> int:
        return max(self.longest, longest_before) + _MARGIN


def automatic_lifetime(model: str, *, extended: bool = False) -> CacheLifetime:
    version = _GPT.search(model)
    if version and (int(version[1]), int(version[2] or 0)) >= (5, 6):
        lifetime = 12 * HOUR if extended else HOUR // 2
    else:
        lifetime = FIVE_MINUTES
    # OpenAI's lifetimes are minimums. It may keep any prefix for a day.
    return CacheLifetime(lifetime, 24 * HOUR, explicit=False)


def offers_an_hour(model: str) -> bool:
    """The clouds refuse a 1-hour mark for their older models."""
    sold = cloud_model(model)
    return not sold or sold.version >= _HOUR_SINCE[sold.cloud]


def write_rate(rates: Rates, lifetime: int) -> float:
    """What a token costs when it is not read. Where writes are not billed, that is the price of input."""
    return max(rates.input, rates.cache_write_1h if lifetime >= HOUR else rates.cache_write)
