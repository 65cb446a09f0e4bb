"""What each simulated model charges, and the rules in which models differ."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from proxy.usage import Usage
from proxy.yaml_loader import dump_yaml


@dataclass(frozen=True)
class Card:
    """Rates are dollars per million tokens."""

    input: float
    read: float
    output: float
    min_cached: int = 1024
    """A shorter prefix is silently not cached."""
    write_factor: float = 1.25
    long_write_factor: float = 2.0
    bound: bool = False
    """Thinking is signed against everything before it."""
    premium: tuple[int, float] | None = None
    """Past this prompt size, every rate is multiplied by this factor."""

    def cost(self, usage: Usage) -> float:
        written = (usage.cache_write - usage.cache_write_1h) * self.write_factor
        written += usage.cache_write_1h * self.long_write_factor
        cost = (usage.fresh_input + written) * self.input + usage.cache_read * self.read
        cost += usage.output_tokens * self.output
        if self.premium and usage.prompt > self.premium[0]:
            cost *= self.premium[1]
        return cost / 1e6


CARDS = {
    "claude-fable-5-2": Card(8, 0.2, 40, 512, bound=True),
    "claude-fable-5-1": Card(10, 0.25, 50, 512, bound=True),
    "claude-fable-5": Card(10, 1, 50, 512),
    "claude-opus-5-6": Card(4, 0.2, 20, 512, bound=True),
    "claude-opus-5-5": Card(4, 0.2, 20, 512, bound=True),
    "claude-opus-5": Card(5, 0.5, 25, 512),
    "claude-opus-4-8": Card(5, 0.5, 25),
    "claude-opus-4-7": Card(5, 0.5, 25, 2048),
    "claude-opus-4-6": Card(5, 0.5, 25, 4096),
    "claude-opus-4-5": Card(5, 0.5, 25, 4096),
    "claude-sonnet-5-6": Card(2, 0.1, 10, 512, bound=True),
    "claude-sonnet-5-5": Card(2, 0.1, 10, 512, bound=True),
    "claude-sonnet-5": Card(2, 0.2, 10),
    "claude-sonnet-4-6": Card(3, 0.3, 15),
    "claude-sonnet-4-5": Card(3, 0.3, 15),
    "claude-haiku-5-5": Card(0.1, 0.01, 0.5, 512, bound=True, premium=(100_000, 5)),
    "claude-haiku-4-5": Card(1, 0.1, 5, 4096),
    "gpt-6.3-astra": Card(8, 0.4, 40, long_write_factor=2.5),
    "gpt-5.6-terra": Card(2, 0.2, 12, long_write_factor=2.5),
    "gpt-5.5": Card(5, 0.5, 30, write_factor=1),
    "gpt-5.4": Card(2.5, 0.25, 15, write_factor=1),
    "gpt-5": Card(1.25, 0.125, 10, write_factor=1),
    "gpt-4o": Card(2.5, 1.25, 10, write_factor=1),
}
UNLISTED_CLAUDE = Card(3, 0.3, 15)
UNLISTED = Card(2, 0.2, 10, write_factor=1)


@lru_cache(maxsize=256)
def card(model: str) -> Card:
    """Any model is served: one that is not listed gets a middling rate."""
    undated = re.sub(r"-(\d{8}|\d{4}-\d\d-\d\d)$", "", model)
    return CARDS.get(undated, UNLISTED_CLAUDE if "claude" in model else UNLISTED)


def price_file(also: Iterable[str] = ()) -> str:
    """The listed models' rates, and those of `also`, as a MODEL_PRICES file.

    That format has no long-prompt tier, so a model with one is left to the public price list.
    """
    rows = [
        {
            "match": model,
            "in": rates.input,
            "out": rates.output,
            "cache_read": rates.read,
            "cache_write": rates.input * rates.write_factor,
            "cache_write_1h_frac": rates.long_write_factor,
        }
        for model in sorted({*CARDS, *also})
        if not (rates := card(model)).premium
    ]
    return dump_yaml({"models": rows})
