"""Dollars for a recorded turn."""

from bench.history.conversation import Turn
from proxy.pricing import Prices
from proxy.usage import Rates, Usage


def rates_for(prices: Prices, turn: Turn, usage: Usage) -> Rates | None:
    return prices.rates(turn.model, prompt_tokens=usage.prompt, at=turn.at, **turn.service)


def cost_of(prices: Prices, turn: Turn, usage: Usage) -> float | None:
    rates = rates_for(prices, turn, usage)
    return rates.cost(usage) if rates else None
