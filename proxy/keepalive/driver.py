"""Runs the keeper on the server's loop: its timer, its calls upstream, and its orders from other workers."""

import asyncio
import copy
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

import msgspec
from channels.exceptions import ChannelFull

from proxy.accounting.completed import Completed
from proxy.clock import Clock
from proxy.keepalive import hold_registry
from proxy.keepalive.holds import UpstreamCall
from proxy.keepalive.keeper import Keeper
from proxy.keepalive.pings import Ping, PingAnswer
from proxy.keepalive.state import HoldState, Pinged, PingRefused, ThreadKey
from proxy.ledger.store import LedgerStore
from proxy.outcome import Sink
from proxy.pipeline.request import Prepared
from proxy.pricing import Prices

log = logging.getLogger(__name__)

# The loop's timers stand still while a laptop sleeps, so the wall clock is looked at this often.
_TICK_SECONDS = 1.0
_AFTER_THE_REQUEST_SECONDS = 0.03
"""News comes with a request that is about to go upstream, and posting it at once would hold that up."""


class KeepAlive:
    """Nothing here can fail a real request."""

    def __init__(
        self,
        *,
        clock: Clock,
        prices: Prices,
        store: LedgerStore,
        post: Callable[[UpstreamCall], Awaitable[PingAnswer]],
        book: Sink,
        more_models: Collection[str] = (),
    ) -> None:
        self.keeper = Keeper(
            clock=clock, prices=prices, store=store, book=book, publish=self._changed, more_models=more_models
        )
        self._clock, self._call = clock, post
        self._worker = ""
        self._unposted: dict[ThreadKey, HoldState] = {}
        self._news, self._posting = asyncio.Event(), asyncio.Lock()
        self._tasks: set[asyncio.Task[Any]] = set()

    def arrived(self, prepared: Prepared) -> None:
        self.keeper.arrived(prepared)

    def answered(self, completed: Completed, query: bytes) -> None:
        try:
            self.keeper.answered(completed, query)
        except Exception:
            log.exception("a request could not be held")

    @asynccontextmanager
    async def running(self) -> AsyncIterator["KeepAlive"]:
        self._worker = await hold_registry.layer().new_channel()
        for step in (self._beat, self._tick, self._post, self._listen):
            self._spawn(_repeat(step))
        try:
            yield self
        finally:
            self.keeper.release()
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            with suppress(Exception):
                await asyncio.wait_for(self._post_all(), hold_registry.HEARTBEAT_SECONDS)

    def _spawn(self, work: Coroutine[Any, Any, Any]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    def _changed(self, state: HoldState) -> None:
        state.worker = self._worker
        self._unposted[state.key] = copy.copy(state)
        self._news.set()

    async def _beat(self) -> None:
        # A group forgets its members after a day, and Redis when it restarts.
        await hold_registry.layer().group_add(hold_registry.GROUP, self._worker)
        await asyncio.to_thread(hold_registry.beat, self._worker)
        await asyncio.sleep(hold_registry.HEARTBEAT_SECONDS)

    async def _tick(self) -> None:
        for ping in self.keeper.due():
            self._spawn(self._send(ping))
        await asyncio.sleep(min(_TICK_SECONDS, max(0.01, self.keeper.next_event - self._clock.now())))

    async def _post(self) -> None:
        await self._news.wait()
        await asyncio.sleep(_AFTER_THE_REQUEST_SECONDS)
        self._news.clear()
        await self._post_all()

    async def _post_all(self) -> None:
        async with self._posting:
            while self._unposted:
                state = self._unposted.pop(next(iter(self._unposted)))
                if former := await asyncio.to_thread(hold_registry.post, state):
                    order = {"type": "forget", "key": list(state.key), "before": state.sent_at}
                    # A dead worker's channel fills up. A live one that misses this still cannot claim a ping.
                    with suppress(ChannelFull):
                        await hold_registry.layer().send(former, order)

    async def _listen(self) -> None:
        order = await hold_registry.layer().receive(self._worker)
        if order["type"] == "release":
            self.keeper.release(order["tenant"], order["session"], order["run"])
        elif order["type"] == "forget":
            self.keeper.forget(ThreadKey(*order["key"]), order["before"])
        else:
            self._spawn(self._manual_ping(ThreadKey(*order["key"]), order["reply_to"]))

    async def _manual_ping(self, key: ThreadKey, reply_to: str) -> None:
        reply: dict[str, Any]
        try:
            result = await self._send(self.keeper.manual_ping(key))
        except PingRefused as refusal:
            result = refusal
        if isinstance(result, PingRefused):
            reply = {"refused": [result.status, str(result), result.reason]}
        else:
            reply = {"pinged": msgspec.to_builtins(result)}
        await self._post_all()
        await hold_registry.layer().send(reply_to, {"type": "pressed", **reply})

    async def _send(self, ping: Ping) -> Pinged | PingRefused:
        keeper = self.keeper
        if not (call := await asyncio.to_thread(keeper.claim, ping)):
            keeper.withdraw(ping)
            return PingRefused(409, "not held", "no entry" if ping.superseded else "unavailable")
        # A ping that a shutdown cuts off is booked too.
        answer, started = PingAnswer(504, may_be_billed=True), time.perf_counter()
        try:
            answer = await self._call(call)
        finally:
            pinged = keeper.settle(ping, answer, (time.perf_counter() - started) * 1000)
        await asyncio.to_thread(keeper.confirm, ping)
        return pinged or PingRefused(502, f"the ping failed (status {answer.status})", ping.hold.state.reason)


async def _repeat(step: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await step()
        except Exception as error:
            log.warning("the keep-alive will try again after %s", type(error).__name__)
            await asyncio.sleep(_TICK_SECONDS)
