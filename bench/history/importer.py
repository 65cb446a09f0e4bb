"""Puts recorded requests on the dashboard, with their cost and no saving."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from django.db import transaction
from django.db.models import F

from bench.history.conversation import Conversation, Turn
from bench.history.money import charge_for
from bench.simulator.apis.anthropic import listed
from bench.simulator.clients import CLIENTS
from bench.simulator.exchange import PATHS
from bench.simulator.replies import Json
from dashboard.capture.writer import write
from dashboard.database import metrics_connection
from dashboard.models import Request
from proxy.cache.terms import binds_thinking
from proxy.caller import LOCAL_TENANT
from proxy.outcome import CacheMiss, CacheTtl, Money, Outcome
from proxy.pricing import Prices
from proxy.usage import Usage

AGENTS = {"claude-code": "claude-cli"}
"""The names under which the proxy files these agents' requests."""
SAME_REQUEST_MS = 2000
"""A transcript's time for a request and the proxy's differ by less than this."""
HIT_SHARE = 0.8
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
        self._prices, self._kept_since_ms = prices, kept_since * 1000
        self._rows = Request.objects.filter(tenant_id=LOCAL_TENANT, kind="request")
        self._known: dict[str, bool] = {}
        """Whether each stored reply was imported. A resumed session files its copies under another session id."""
        self._newest_known = 0

    def add(self, conversation: Conversation) -> None:
        self.totals.without_usage += sum(not turn.usage and not turn.copied for turn in conversation.turns)
        outcomes = list(self._outcomes(conversation))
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

    def _outcomes(self, conversation: Conversation) -> Iterator[Outcome]:
        client = CLIENTS[conversation.dialect]
        previous: Turn | None = None
        ttl: CacheTtl = "ephemeral_5m"
        for turn, added, reply in conversation.exchanges():
            if not (usage := turn.usage):
                continue
            miss = _cache_miss(turn, usage, previous, 3600 if ttl == "ephemeral_1h" else 300)
            if usage.cache_write:
                ttl = "ephemeral_1h" if usage.cache_write_1h else "ephemeral_5m"
            gap_ms, previous = max(0, round((turn.at - previous.at) * 1000)) if previous else None, turn
            if turn.copied:
                continue
            charge, results = charge_for(self._prices, turn), len(client.results(added))
            yield Outcome(
                ts=round(turn.at * 1000),
                tenant_id=LOCAL_TENANT,
                session_id=conversation.session,
                thread=conversation.subagent and f"a:{conversation.subagent}",
                provider=client.provider,
                route=PATHS[conversation.dialect],
                model=turn.billed.fallback or turn.model,
                agent=AGENTS.get(conversation.agent, conversation.agent),
                project=conversation.project,
                imported=True,
                response_id=turn.id,
                bound=binds_thinking(turn.model),
                tools_called=tuple(call.name for call in client.calls(reply)),
                messages=turn.upto,
                user_prompt=not results and not conversation.subagent,
                tool_results=results,
                tool_errors=_errors(added) if conversation.dialect == "anthropic" else 0,
                cache_aware=True,
                cache_ttl=ttl,
                gap_ms=gap_ms,
                usage=turn.billed.total,
                money=Money.of(charge) if charge else None,
                token_accounting="complete" if charge and charge.complete else "partial",
                cache_miss_reason=miss,
                uncompressed_reason="bypassed",
            )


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


def _cache_miss(turn: Turn, usage: Usage, previous: Turn | None, lifetime: int) -> CacheMiss:
    if not previous or not previous.usage or previous.model != turn.model:
        return "hit" if usage.cache_read > HIT_SHARE * usage.prompt else "cold_start"
    if usage.cache_read > HIT_SHARE * min(previous.usage.prompt, usage.prompt):
        return "hit"
    # A transcript does not show the tools or the system prompt, so it cannot show that they changed.
    return "ttl_expiry" if turn.at - previous.at > lifetime else "unknown"


def _errors(messages: list[Json]) -> int:
    return sum(bool(block.get("is_error")) for message in messages for block in listed(message["content"]))
