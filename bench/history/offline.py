"""The proxy's request path with no sockets and no database, on a virtual clock."""

import time
from dataclasses import replace

from bench.history.player import Send
from bench.simulator.exchange import Answer, Request
from proxy.accounting.accountant import Accountant
from proxy.accounting.completed import Delivery
from proxy.cachemodel.gaps import GapLog
from proxy.caller import Caller, Upstream
from proxy.clock import VirtualClock
from proxy.config import Config
from proxy.dialects.registry import DIALECTS
from proxy.keepalive.keeper import Keeper
from proxy.keepalive.pings import Ping, PingAnswer
from proxy.keepalive.state import Pinged
from proxy.ledger.ledger import Ledger
from proxy.ledger.store import LedgerStore, MemoryStore
from proxy.outcome import Sink
from proxy.pipeline import request as proxied
from proxy.pipeline.editor import Editor
from proxy.pipeline.pipeline import Pipeline
from proxy.pricing import Prices
from proxy.relay.exchange import Exchange


class Direct:
    """The way from an agent to its provider when there is no proxy."""

    def __init__(self, upstream: Send, clock: VirtualClock) -> None:
        self.upstream, self.clock = upstream, clock

    def wait_until(self, moment: float) -> None:
        """Lets the time between two requests pass. Whatever a proxy does while idle belongs here."""
        self.clock.set(moment)

    def send(self, request: Request) -> Answer:
        return self.upstream(request)


class OfflineProxy(Direct):
    """Takes requests that are not streamed. With no `sink` it keeps no accounts, which is much of the work."""

    def __init__(
        self,
        upstream: Send,
        clock: VirtualClock,
        *,
        config: Config,
        prices: Prices,
        sink: Sink | None = None,
        gaps: GapLog | None = None,
        store: LedgerStore | None = None,
    ) -> None:
        super().__init__(upstream, clock)
        store = store or MemoryStore()
        self._pipeline = Pipeline(ledger=Ledger(store), editor=Editor(prices=prices, store=store), clock=clock)
        self._caller = Caller(config=config, upstream=Upstream(base_url=""), capture_content=sink is not None)
        self._accountant, self._sink = Accountant(prices, store), sink
        self.keeper = Keeper(clock=clock, prices=prices, store=store, book=sink or (lambda outcome: None))
        self._gaps = gaps or GapLog()

    def wait_until(self, moment: float) -> None:
        while (due := self.keeper.next_event) < moment:
            self.clock.set(max(due, self.clock.now()))
            for ping in self.keeper.due():
                self.ping(ping)
        self.clock.set(moment)

    def ping(self, ping: Ping) -> Pinged | None:
        if not (call := self.keeper.claim(ping)):
            self.keeper.withdraw(ping)
            return None
        answer = self.upstream(Request(call.url, call.body, dict(call.headers)))
        pinged = self.keeper.settle(ping, PingAnswer(answer.status, answer.content))
        self.keeper.confirm(ping)
        return pinged

    def send(self, request: Request) -> Answer:
        dialect = DIALECTS[str(request.dialect)]
        adaptive = self._caller.config.cache.policy == "adaptive"
        caller = replace(self._caller, idle_gaps=self._gaps.known_at(self.clock.now())) if adaptive else self._caller
        started = time.perf_counter()
        prepared = self._pipeline.prepare(
            proxied.Request(
                caller=caller,
                dialect=dialect,
                body=request.raw,
                headers=request.headers,
                url=request.url,
                forwarded=request.headers,
            )
        )
        latency_ms = (time.perf_counter() - started) * 1000
        self.keeper.arrived(prepared)
        exchange = Exchange(self._pipeline.ledger, prepared)
        while (
            answer := self.upstream(Request(request.url, exchange.body, {**request.headers, **prepared.headers}))
        ).status == 200:
            exchange.take_whole(answer.content)
            if not exchange.next_round():
                answer = Answer([exchange.conclude()])
                break
        completed = exchange.completed(Delivery(status=answer.status, cg_latency_ms=latency_ms))
        if (thread := self.keeper.answered(completed)) and prepared.shaped and adaptive:
            root, wait = prepared.shaped.entry.record.root, thread.waiting_for
            self._gaps.note(root, prepared.sent_at, thread.prefix, attended=thread.attended, waiting_for=wait)
        if self._sink:
            self._sink(self._accountant.outcome(completed))
        return answer
