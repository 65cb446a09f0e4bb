"""Dollars for a recorded turn."""

from bench.history.conversation import Turn
from proxy.pricing import Prices
from proxy.usage import Charge, Usage


def charge_for(prices: Prices, turn: Turn) -> Charge | None:
    return prices.charge(turn.billed, turn.model, at=turn.at)


def cost_of(prices: Prices, turn: Turn, usage: Usage) -> float | None:
    """Of other tokens than the turn's own, at its rates."""
    rates = prices.rates(
        turn.billed.fallback or turn.model, prompt_tokens=usage.prompt, at=turn.at, **turn.billed.tariff
    )
    return rates.cost(usage) if rates else None
