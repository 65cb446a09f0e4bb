"""Checks our sums against the totals that the agents keep themselves."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from bench.history.conversation import Conversation, OwnTotal
from bench.history.money import charge_for
from proxy.pricing import Prices

TOLERANCE = 0.005
"""Of the agent's figure."""
HALF_A_CENT = 0.005


class Used(NamedTuple):
    at: float
    subagent: str
    tokens: int
    usd: float | None


@dataclass
class Comparison:
    """One agent's. The sums are of the sessions that differ, and their dollars are None unless both sides have them."""

    agent: str
    sessions: int = 0
    differing: int = 0
    own_tokens: int = 0
    tokens: int = 0
    own_usd: float | None = 0.0
    usd: float | None = 0.0


class TotalsCheck:
    def __init__(self, prices: Prices) -> None:
        self._prices = prices
        self._used: defaultdict[str, list[Used]] = defaultdict(list)
        self._with_copies: set[tuple[str, str]] = set()

    def add(self, conversation: Conversation) -> None:
        for turn in conversation.turns:
            if turn.copied:
                self._with_copies.add((conversation.session, conversation.subagent))
            elif turn.usage:
                total, charge = turn.billed.total, charge_for(self._prices, turn)
                tokens, usd = total.prompt + total.output_tokens, charge.usd if charge else None
                self._used[conversation.session].append(Used(turn.at, conversation.subagent, tokens, usd))

    def compare(self, totals: Iterable[OwnTotal]) -> list[Comparison]:
        """A fork's totals include what it inherited, so a thread that holds copies is left out."""
        by_session: defaultdict[tuple[str, str], list[tuple[OwnTotal, list[Used]]]] = defaultdict(list)
        for own in dict.fromkeys(totals):
            within = (each for each in self._used[own.session] if own.since <= each.at <= own.until)
            used = [each for each in within if own.subagent in (None, each.subagent)]
            if used and (own.session, own.subagent or "") not in self._with_copies:
                by_session[own.agent, own.session].append((own, used))
        found: dict[str, Comparison] = {}
        for (agent, _), pairs in by_session.items():
            ours = [each for _, used in pairs for each in used]
            _add(found.setdefault(agent, Comparison(agent)), [own for own, _ in pairs], ours)
        return list(found.values())


def _add(comparison: Comparison, own: list[OwnTotal], ours: list[Used]) -> None:
    own_tokens, tokens = sum(each.tokens for each in own), sum(each.tokens for each in ours)
    own_usd, usd = _sum(each.usd for each in own), _sum(each.usd for each in ours)
    other_price = own_usd is not None and usd is not None and abs(own_usd - usd) > max(HALF_A_CENT, TOLERANCE * own_usd)
    comparison.sessions += 1
    if other_price or abs(own_tokens - tokens) > TOLERANCE * own_tokens:
        comparison.differing += 1
        comparison.own_tokens += own_tokens
        comparison.tokens += tokens
        comparison.own_usd, comparison.usd = _sum((comparison.own_usd, own_usd)), _sum((comparison.usd, usd))


def _sum(amounts: Iterable[float | None]) -> float | None:
    listed = list(amounts)
    return None if None in listed else sum(filter(None, listed))
