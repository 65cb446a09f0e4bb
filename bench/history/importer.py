"""Puts recorded requests on the dashboard, with their cost and no saving."""

from collections import Counter
from dataclasses import dataclass, field

from django.db import transaction
from django.db.models import F

from bench.history.conversation import Conversation
from bench.history.declared import Declared
from bench.history.outcomes import Outcomes
from dashboard.capture.writer import write
from dashboard.database import metrics_connection
from dashboard.models import Request
from proxy.caller import LOCAL_TENANT
from proxy.outcome import Outcome
from proxy.pricing import Prices

SAME_REQUEST_MS = 2000
"""A transcript's time for a request and the proxy's differ by less than this."""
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
        self._rows = Request.objects.filter(tenant_id=LOCAL_TENANT, kind="request")
        self._known: dict[str, bool] = {}
        """Whether each stored reply was imported. A resumed session files its copies under another session id."""
        self._newest_known = 0

    def add(self, conversation: Conversation) -> None:
        self.totals.without_usage += sum(not turn.usage and not turn.copied for turn in conversation.turns)
        recorded = self._outcomes.of(conversation)
        outcomes = [self._declared.added_to(outcome, conversation, turn) for turn, outcome in recorded]
        for start in range(0, len(outcomes), BATCH):
            # Looked up and written in one transaction, so that two imports at once do not both add a request.
            with transaction.atomic(using=metrics_connection().alias):
                new = self._not_yet_stored(outcomes[start : start + BATCH])
                write(new)
            for outcome in new:
                self.totals.added += 1
                self.totals.past_retention += outcome.ts < self._kept_since_ms
                self.totals.usd += outcome.money.cost_usd if outcome.money else 0.0
                self.totals.unpriced.update([] if outcome.money else [outcome.model])

    def _not_yet_stored(self, outcomes: list[Outcome]) -> list[Outcome]:
        fresh = self._rows.filter(id__gt=self._newest_known).order_by("id").values_list("id", "response_id", "imported")
        for self._newest_known, response_id, imported in fresh.iterator():
            self._known[response_id] = imported
        proxied = self._rows.filter(session_id=outcomes[0].session_id, imported=False, status=200)
        sized = proxied.annotate(prompt=F("fresh_input") + F("cache_read") + F("cache_write"))
        seen = list(sized.values_list("ts", "thread", "prompt", "output_tokens"))
        new = []
        for outcome in outcomes:
            if self._known.get(outcome.response_id):
                self.totals.already_imported += 1
            elif outcome.response_id in self._known or _was_proxied(outcome, seen):
                self.totals.already_proxied += 1
            else:
                new.append(outcome)
        return new


def _was_proxied(outcome: Outcome, seen: list[tuple[int, str, int, int]]) -> bool:
    """Codex records no reply ids, so its requests are known by their usage or, after a hidden round, their time."""
    if outcome.provider == "anthropic":
        return False
    usage = outcome.usage
    return any(
        (prompt, output) == (usage.prompt, usage.output_tokens)
        or (thread == outcome.thread and abs(ts - outcome.ts) < SAME_REQUEST_MS)
        for ts, thread, prompt, output in seen
    )
