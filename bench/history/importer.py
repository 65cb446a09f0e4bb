"""Puts recorded requests on the dashboard, with their cost and no saving."""

from collections import Counter
from dataclasses import dataclass, field

from bench.history.conversation import Conversation
from bench.history.declared import Declared
from bench.history.outcomes import Outcomes
from dashboard.capture.writer import write_imported
from proxy.pricing import Prices

BATCH = 200


@dataclass
class Imported:
    added: int = 0
    usd: float = 0.0
    already_imported: int = 0
    already_proxied: int = 0
    past_retention: int = 0
    """Of those added."""
    without_usage: int = 0
    unpriced: Counter[str] = field(default_factory=Counter)


class Importer:
    def __init__(self, prices: Prices, *, kept_since: float) -> None:
        self.totals = Imported()
        self._kept_since_ms = kept_since * 1000
        self._outcomes, self._declared = Outcomes(prices), Declared(prices)

    def add(self, conversation: Conversation) -> None:
        self.totals.without_usage += sum(not turn.usage and not turn.copied for turn in conversation.turns)
        recorded = list(self._outcomes.of(conversation))
        outcomes = [self._declared.added_to(outcome, conversation, turn) for turn, outcome in recorded]
        for start in range(0, len(outcomes), BATCH):
            batch = outcomes[start : start + BATCH]
            known = write_imported(batch, [turn.digest for turn, _ in recorded[start : start + BATCH]])
            self.totals.already_imported += known.count("imported")
            self.totals.already_proxied += known.count("proxied")
            for outcome in (each for each, how in zip(batch, known, strict=True) if not how):
                self.totals.added += 1
                self.totals.past_retention += outcome.ts < self._kept_since_ms
                self.totals.usd += outcome.money.cost_usd if outcome.money else 0.0
                self.totals.unpriced.update([] if outcome.money else [outcome.model])
