"""Recorded requests, in the form in which the proxy reports its own."""

from collections.abc import Iterator

from bench.history.conversation import Conversation, Turn
from bench.history.money import charge_for
from bench.simulator.apis.anthropic import listed
from bench.simulator.clients import CLIENTS
from bench.simulator.exchange import PATHS
from bench.simulator.replies import Json
from proxy.cachemodel.binding import binds_thinking
from proxy.cachemodel.misses import SincePrevious, classify, is_hit
from proxy.caller import LOCAL_TENANT
from proxy.outcome import CacheMiss, CacheTtl, Money, Outcome
from proxy.pricing import Prices
from proxy.usage import Usage

AGENTS = {"claude-code": "claude-cli"}
"""The names under which the proxy files these agents' requests."""


class Outcomes:
    """For the conversations of one history, in its order."""

    def __init__(self, prices: Prices) -> None:
        self._prices = prices
        self._taken: set[int] = set()

    def of(self, conversation: Conversation) -> Iterator[tuple[Turn, Outcome]]:
        """The turns that have usage and are no copies."""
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
            outcome = Outcome(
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
                response_id=self._id_of(turn),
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
            yield turn, outcome

    def _id_of(self, turn: Turn) -> str:
        """A stored request is known by its id with its size or its time. A gateway may repeat those too."""
        keys = {hash((turn.id, turn.billed.total.prompt)), hash((turn.id, round(turn.at * 1000)))}
        is_free = turn.id and self._taken.isdisjoint(keys)
        self._taken |= keys
        return turn.id if is_free else turn.digest or turn.id


def _cache_miss(turn: Turn, usage: Usage, previous: Turn | None, lifetime: int) -> CacheMiss:
    if not previous or not previous.usage:
        return classify(None, hit=is_hit(usage, None))[0]
    # A transcript does not show the tools or the system prompt, so it cannot show that they changed.
    since = SincePrevious(
        idle_seconds=turn.at - previous.at, lifetime=lifetime, model_changed=previous.model != turn.model
    )
    return classify(since, hit=is_hit(usage, previous.usage.prompt))[0]


def _errors(messages: list[Json]) -> int:
    return sum(bool(block.get("is_error")) for message in messages for block in listed(message["content"]))
