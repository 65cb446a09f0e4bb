"""The proxy's request path with no sockets and no database, on a virtual clock."""

import time

from bench.history.player import Send
from bench.simulator.exchange import Answer, Request
from proxy.accounting.accountant import Accountant, Report
from proxy.caller import Caller, Upstream
from proxy.clock import VirtualClock
from proxy.config import Config
from proxy.dialects.registry import DIALECTS
from proxy.exchange import Exchange
from proxy.ledger.ledger import Ledger
from proxy.ledger.store import MemoryStore
from proxy.outcome import Sink
from proxy.pipeline import request as proxied
from proxy.pipeline.editor import Editor
from proxy.pipeline.pipeline import Pipeline
from proxy.pricing import Prices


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
        self, upstream: Send, clock: VirtualClock, *, config: Config, prices: Prices, sink: Sink | None = None
    ) -> None:
        super().__init__(upstream, clock)
        store = MemoryStore()
        self._pipeline = Pipeline(ledger=Ledger(store), editor=Editor(prices=prices, store=store), clock=clock)
        self._caller = Caller(config=config, upstream=Upstream(base_url=""), capture_content=sink is not None)
        self._accountant, self._sink = Accountant(prices), sink

    def send(self, request: Request) -> Answer:
        dialect = DIALECTS[str(request.dialect)]
        started = time.perf_counter()
        prepared = self._pipeline.prepare(
            proxied.Request(caller=self._caller, dialect=dialect, body=request.raw, headers=request.headers)
        )
        latency_ms = (time.perf_counter() - started) * 1000
        exchange = Exchange(self._pipeline, prepared)
        while (answer := self.upstream(Request(request.url, exchange.body, request.headers))).status == 200:
            exchange.take_whole(answer.content)
            if not exchange.next_round():
                answer = Answer([exchange.conclude()])
                break
        if self._sink:
            report = Report(exchange=exchange, status=answer.status, cg_latency_ms=latency_ms)
            self._sink(self._accountant.outcome(report))
        return answer
