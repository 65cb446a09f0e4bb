"""Dollars for a recorded turn."""

from bench.history.conversation import Turn
from proxy.pricing import Prices
from proxy.usage import Charge


def charge_for(prices: Prices, turn: Turn) -> Charge | None:
    return prices.charge(turn.billed, turn.model, at=turn.at)
