"""Bills one conversation with no proxy, and again under each configuration."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from bench.history.conversation import Conversation
from bench.history.money import charge_for, cost_of
from bench.history.offline import Direct, OfflineProxy
from bench.history.player import Played, Player
from bench.history.reconstruction import Reconstruction, reconstruct
from bench.simulator.cache import PromptCache
from bench.simulator.clients.base import BrokenReply
from bench.simulator.provider import Provider
from proxy.cachemodel.gaps import HORIZON, GapLog
from proxy.clock import VirtualClock
from proxy.config import Config
from proxy.pricing import Prices
from proxy.usage import Usage

log = logging.getLogger(__name__)


@dataclass
class Bill:
    """The simulated provider's usage at list prices. A request whose model has no price adds nothing."""

    usd: float = 0.0
    checkable_usd: float = 0.0
    """The part that is for requests with recorded usage."""
    usage: Usage = field(default_factory=Usage)
    recoveries: int = 0
    blind_edits: int = 0
    failed: bool = False
    """The provider refused a request, or the agent a reply."""


@dataclass(kw_only=True)
class Replayed:
    """A conversation's figures, without its text."""

    session: str
    agent: str
    project: str
    first_at: float
    last_at: float
    requests: int
    recorded_usd: float = 0.0
    without_usage: int = 0
    unpriced: list[str] = field(default_factory=list)
    """The model of each request that has no price."""
    direct: Bill
    proxied: dict[str, Bill]


def replay(
    conversation: Conversation,
    configs: Mapping[str, Config],
    prices: Prices,
    *,
    gaps: Mapping[str, GapLog] | None = None,
    cache_ttl: str = "",
) -> Replayed:
    """Raises `BrokenReply` if the conversation cannot be played even with no proxy.

    `gaps` carries, for each configuration, the pauses of the conversations before. `cache_ttl` replaces the lifetime
    that the client asked for.
    """
    rebuilt = reconstruct(conversation)
    turns = [turn for turn in conversation.turns if not turn.copied]
    replayed = Replayed(
        session=conversation.session,
        agent=conversation.agent,
        project=conversation.project,
        first_at=turns[0].at,
        last_at=turns[-1].at,
        requests=len(turns),
        direct=_bill(rebuilt, None, prices, cache_ttl),
        proxied={},
    )
    for turn in turns:
        replayed.without_usage += turn.usage is None
        if prices.rates(turn.model, at=turn.at) is None:
            replayed.unpriced.append(turn.model)
        elif charge := charge_for(prices, turn):
            replayed.recorded_usd += charge.usd
    for name, config in configs.items():
        try:
            replayed.proxied[name] = _bill(rebuilt, config, prices, cache_ttl, gaps[name] if gaps is not None else None)
        except BrokenReply as error:
            log.debug("%s failed under %s: %s", conversation.name, name, error)
            replayed.proxied[name] = replace(replayed.direct, failed=True)
    return replayed


def _bill(
    rebuilt: Reconstruction, config: Config | None, prices: Prices, cache_ttl: str, gaps: GapLog | None = None
) -> Bill:
    clock = VirtualClock(0)
    provider = Provider(clock, PromptCache(token_scale=rebuilt.token_scale, automatic_lifetime=rebuilt.lifetime))
    route = (
        OfflineProxy(provider.answer, clock, config=config, prices=prices, gaps=gaps)
        if config
        else Direct(provider.answer, clock)
    )
    cache_ttl = cache_ttl or rebuilt.cache_ttl
    player = Player(rebuilt.conversation, provider, route.send, cache_ttl=cache_ttl)
    bill, previous = Bill(), -math.inf
    for turn in player:
        provider.charges.clear()
        route.wait_until(max(turn.at, previous))
        idle = [charge.usage for charge in provider.charges]
        if neighbour := rebuilt.neighbour(turn, turn.at - previous):
            other = Player(neighbour, provider, route.send_for_a_neighbour, cache_ttl=cache_ttl)
            other.play(next(iter(other)))
        # A copied turn is played, so that the cache and the ledger know it, and is not billed again.
        played, previous = player.play(turn), clock.now()
        if not turn.copied:
            _add(bill, played, idle, prices)
    # The proxy cannot know that a conversation is over, so its last pings are wasted.
    provider.charges.clear()
    route.wait_until(previous + HORIZON)
    last = rebuilt.conversation.turns[-1]
    bill.usd += sum(cost_of(prices, last, charge.usage) or 0.0 for charge in provider.charges)
    return bill


def _add(bill: Bill, played: Played, idle: list[Usage], prices: Prices) -> None:
    """`idle` is what the proxy itself spent while it waited for this turn."""
    turn, (*hidden, visible) = played.turn, (charge.usage for charge in played.charges)
    if turn.usage:
        visible = replace(visible, output_tokens=turn.usage.output_tokens)
    usd = sum(cost_of(prices, turn, usage) or 0.0 for usage in (*idle, *hidden, visible))
    bill.usd += usd
    bill.usage = sum((*idle, *hidden, visible), bill.usage)
    bill.checkable_usd += usd if turn.usage else 0.0
    bill.recoveries += played.recoveries
    bill.blind_edits += played.blind_edit
