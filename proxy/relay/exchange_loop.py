"""A request that is shaped: its rounds upstream, and the one reply that the client gets."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

from proxy.accounting.completed import Delivery
from proxy.accounting.reported import traceparent
from proxy.caller import Caller
from proxy.errors import Refused
from proxy.outcome import Outcome
from proxy.pipeline.recall import ledger_unavailable
from proxy.pipeline.request import Prepared, Request
from proxy.pipeline.watchdog import Work
from proxy.relay import bodies
from proxy.relay.background import BackgroundResponse
from proxy.relay.exchange import Exchange
from proxy.relay.pass_through import PassThrough
from proxy.relay.response import Response
from proxy.relay.upstream import BROKEN, NEVER_CONNECTED
from proxy.request_priority import request_priority
from proxy.routes.base import CannotSign, Endpoint

_CLIENT_LEFT = 499
_DRAIN_SECONDS = 1
_INVALID = (400, 422)


class ExchangeLoop(PassThrough):
    endpoint: Endpoint
    _sent_again = False
    """Without our asking for usage."""
    _has_outcome = False

    async def refuse(self, refusal: Refused) -> None:
        await super().refuse(refusal)
        if (tracer := self.engine.tracer) and self.endpoint.kind == "generate" and not self._has_outcome:
            tracer(
                Outcome(
                    ts=round(self.engine.pipeline.clock.now() * 1000),
                    tenant_id=refusal.tenant,
                    provider=self.route.name,
                    traceparent=traceparent(self.headers),
                    status=refusal.status,
                    error=refusal.reason,
                )
            )

    def request_of(self, caller: Caller, body: bytes) -> Request:
        decoded = bodies.decode(body, self.headers.get("content-encoding", ""))
        forwarded = {name.decode("latin-1"): value.decode("latin-1") for name, value in self.forwarded}
        return Request(
            caller=caller,
            provider=self.route.name,
            dialect=self.endpoint.dialect,
            in_path=self.endpoint.in_path,
            body=decoded,
            headers=self.headers,
            url=self.url,
            query=self.query,
            forwarded=forwarded,
        )

    def _preparing(self, caller: Caller, body: bytes) -> Work[Prepared]:
        return (yield from self.engine.pipeline.preparing(self.request_of(caller, body)))

    async def shape_and_relay(self, caller: Caller, body: bytes) -> None:
        arrived = time.perf_counter()
        with request_priority.taken():
            prepared = await self.engine.pipeline.watchdog.arun(self._preparing(caller, body))
        if keepalive := self.engine.keepalive:
            keepalive.arrived(prepared)
        self._sent = time.perf_counter()
        self._target = (self.url, prepared.conversation.asked_model if prepared.conversation else "")
        ask_for_usage = not prepared.request.left_alone and self._target not in self.engine.refusing_usage
        exchange = Exchange(self.engine.pipeline.ledger, prepared, ask_for_usage=ask_for_usage)
        self._background = BackgroundResponse(self.engine, exchange)
        self.delivery = Delivery(status=_CLIENT_LEFT, whole=False, cg_latency_ms=(self._sent - arrived) * 1000)
        try:
            while await self._round(exchange, body):
                pass
        except (*BROKEN, CannotSign) as error:
            await self._fail(error)
        else:
            request_priority.note_reply()
            await self.send_body(b"")
        finally:
            self._note(upstream_ms=self.delivery.upstream_ms or self._elapsed_ms())
            completed, self._has_outcome = exchange.completed(self.delivery), True
            if (conversation := prepared.conversation) and (replies := completed.replies) and not replies[0].fallback:
                self.engine.pipeline.models.resolve(prepared.request, conversation, replies[0].document.get("model"))
            if keepalive:
                keepalive.answered(completed, self.scope["query_string"])
            if self._background.id:
                await asyncio.shield(self._background.book_later(completed))
            else:
                self.engine.accounting.submit(completed)
            if exchange.rounds and not completed.whole:
                await asyncio.shield(self.engine.off_loop(exchange.abandon))

    def _note(self, **facts: Any) -> None:
        self.delivery = replace(self.delivery, **facts)

    async def _round(self, exchange: Exchange, original: bytes) -> bool:
        """Returns whether another round follows. The client's response is left open."""
        untouched = exchange.body is exchange.prepared.request.body
        headers = self.headers_for(exchange.prepared, untouched=untouched)
        async with self.call_upstream(headers, original if untouched else exchange.body) as response:
            if exchange.asks_for_usage and response.status_code in _INVALID:
                # Not every gateway names the field that it does not know.
                exchange.stop_asking_for_usage()
                self._sent_again = True
                return True
            if self._sent_again and response.is_success:
                self.engine.refusing_usage[self._target] = True
            prefix, named = self.route.limits_prefix, ((k.lower(), v) for k, v in response.headers.items())
            limits = {k.removeprefix(prefix): v for k, v in named if prefix and k.startswith(prefix)}
            self._note(ttfb_ms=self.delivery.ttfb_ms or self._elapsed_ms(), limits=limits)
            kind = response.headers.get("content-type")
            streamed = kind.startswith(self.route.stream_type) if kind else self._asked_for_a_stream(exchange)
            if response.is_success and streamed:
                return await self._relay_stream(exchange, response)
            return await self._relay_whole(exchange, response, await response.read())

    @staticmethod
    def _asked_for_a_stream(exchange: Exchange) -> bool:
        conversation = exchange.prepared.conversation
        return conversation is not None and conversation.value("stream") is True

    async def _relay_whole(self, exchange: Exchange, response: Response, content: bytes) -> bool:
        self._note(status=response.status_code)
        if self.started:
            # A hidden round failed in the middle of the client's stream.
            status = response.status_code
            ours = self.route.error(status, "api_error", f"The upstream answered {status}, not with a stream.")
            theirs = self.route.error_in(response.as_httpx(), content)
            await self._write(self.endpoint.dialect.error_event(theirs or ours))
            return False
        if response.is_success:
            exchange.take_whole(content)
            if exchange.next_round():
                return True
            content = await self._conclude(exchange)
            # Before the client can fetch it.
            await self._background.expect_fetch()
        self._note(whole=True)
        if exchange.prepared.edits_unknown and self.endpoint.dialect.refuses_signature(response.status_code, content):
            raise ledger_unavailable()
        await self.start_reply(response, decoded=True, length=len(content))
        await self.send_body(content, more_body=True)
        return False

    async def _relay_stream(self, exchange: Exchange, response: Response) -> bool:
        request_priority.note_reply()
        self._note(status=response.status_code)
        if not self.started:
            await self.start_reply(response, decoded=True)
        exchange.open_stream()
        stream, chunks = exchange.stream, self.route.unframe(response.chunks())
        assert stream
        async for chunk in chunks:
            events = exchange.feed(chunk) if chunk else b""
            if stream.ended:
                break
            await self._write(events)
        else:
            events = exchange.feed(b"")
        again = exchange.next_round()
        # The last events go in one write with the closing ones, unless those have to wait.
        if again or exchange.must_commit:
            await self._write(events)
            events = b""
        if not again:
            whole = bool(exchange.replies[-1].stop_reason) and not stream.failed
            self._note(whole=whole, upstream_ms=self._elapsed_ms())
            await self._write(events + await self._conclude(exchange))
        # Reading to the end lets the connection be used again.
        with suppress(*BROKEN):
            async with asyncio.timeout(_DRAIN_SECONDS):
                async for chunk in chunks:
                    exchange.feed(chunk)
        if not again:
            await self._write(exchange.feed(b"") + stream.held())
        return again

    async def _conclude(self, exchange: Exchange) -> bytes:
        return await self.engine.off_loop(exchange.conclude) if exchange.must_commit else exchange.conclude()

    async def _write(self, events: bytes) -> None:
        if data := self.route.frame(events):
            await self.send_body(data, more_body=True)

    async def _fail(self, error: Exception) -> None:
        refusal = error if isinstance(error, CannotSign) else self.unreachable(error)
        if not self.started:
            self._note(status=refusal.status)
            # Only a call that never connected is known to have cost nothing.
            self._note(whole=isinstance(error, (*NEVER_CONNECTED, CannotSign)))
            raise refusal from None
        await self._write(
            self.endpoint.dialect.error_event(self.route.error(refusal.status, "api_error", str(refusal)))
        )
        await self.send_body(b"")

    def _elapsed_ms(self) -> float:
        return (time.perf_counter() - self._sent) * 1000
