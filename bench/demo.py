"""The demo's traffic: some days of history at once, and then sessions at the pace of a quick agent."""

import heapq
import itertools
import logging
import threading
from collections.abc import Iterable, Iterator

import httpx

from bench.history.conversation import Conversation, Turn
from bench.history.offline import OfflineProxy
from bench.history.player import Player, Send, over_http
from bench.simulator.clients.base import BrokenReply
from bench.simulator.provider import Provider
from bench.simulator.stories import session
from proxy.clock import VirtualClock
from proxy.config import Config
from proxy.outcome import Outcome
from proxy.pricing import Prices

log = logging.getLogger(__name__)

PAST_SESSIONS = 8
HOURS_APART = 26
"""Enough days for a tool that is never called to be suggested for removal."""
PACE_SECONDS = 2.0


def in_order(
    conversations: Iterable[Conversation], provider: Provider, send: Send, *, stream: bool
) -> Iterator[tuple[Turn, Player]]:
    """The turns of several conversations, as they fall due."""
    players = [Player(conversation, provider, send, stream=stream) for conversation in conversations]
    return heapq.merge(*(zip(player, itertools.repeat(player)) for player in players), key=lambda due: due[0].at)


def past(config: Config, prices: Prices, now: float) -> list[Outcome]:
    """What the proxy would have reported of the last few days, from its real request path on a virtual clock."""
    outcomes: list[Outcome] = []
    provider = Provider(clock := VirtualClock())
    proxy = OfflineProxy(provider.answer, clock, config=config, prices=prices, sink=outcomes.append)
    starts = [now - 3600 * (4 + HOURS_APART * age) for age in reversed(range(PAST_SESSIONS))]
    conversations = [each for seed, start in enumerate(starts) for each in session(seed, start, tasks=2 + seed % 2)]
    for turn, player in in_order(conversations, provider, proxy.send, stream=False):
        if turn.at < now:
            proxy.wait_until(turn.at)
            player.play(turn)
    return outcomes


def play_live(proxy_url: str, provider: Provider, stop: threading.Event) -> None:
    """Plays one session after another through a running proxy, whose upstream is `provider`."""
    with httpx.Client(base_url=proxy_url, timeout=60, trust_env=False) as http:
        for seed in itertools.count(PAST_SESSIONS):
            provider.charges.clear()
            try:
                for turn, player in in_order(session(seed, 0), provider, over_http(http), stream=True):
                    player.play(turn)
                    if stop.wait(PACE_SECONDS):
                        return
            except (BrokenReply, httpx.HTTPError) as error:
                if stop.wait(PACE_SECONDS):
                    return
                log.warning("A simulated session failed: %s", error)
