"""Everything under /anthropic and /openai."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import httpx

from proxy.accounting.completed import Completed, Delivery
from proxy.caller import Caller
from proxy.dialects.base import Provider
from proxy.dialects.registry import COUNT_ROUTES, DIALECTS, ROUTES
from proxy.dialects.responses.background import Fetched, fetched_id, running_id
from proxy.dialects.spans import Json, Unparsable, loads
from proxy.errors import Refused
from proxy.pipeline.recall import ledger_unavailable
from proxy.pipeline.request import Prepared, Request
from proxy.relay import bodies
from proxy.relay.exchange import Exchange
from proxy.relay.http import ProxyConsumer
from proxy.relay.upstream import BROKEN, Headers, api_path, forwarded_headers, returned_headers, url_for
from proxy.request_priority import request_priority

log = logging.getLogger(__name__)
_NEVER_CONNECTED = (httpx.ConnectError, httpx.ConnectTimeout)
_CLIENT_LEFT = 499
_DRAIN_SECONDS = 1
_INVALID = (400, 422)
_BUFFERED_BYTES = 1 << 20
_USE_HTTP = "This proxy has no WebSocket transport; use HTTP."


class Relay(ProxyConsumer):
    provider: Provider

    _started = False
    """The client has its status line."""
    _in_background = False
    """The response goes on at the provider, and gets its row when it is fetched."""
    _sent_again = False
    """Without our asking for usage."""

    async def serve(self) -> None:
        self.path = api_path(self.provider, self.scope["url_route"]["kwargs"]["rest"])
        route = (self.provider, self.path.rstrip("/"))
        self.dialect = (
            ROUTES.get(route)
            or COUNT_ROUTES.get(route)
            or DIALECTS["anthropic" if self.provider == "anthropic" else "chat"]
        )
        if self.scope["type"] == "websocket":
            await self._refuse_websocket()
            return
        if self.headers.get("upgrade", "").lower() == "websocket":
            raise Refused(426, "upgrade_required", _USE_HTTP)
        if ".." in self.path.split("/"):
            raise Refused(400, "invalid_request_error", "The path may not hold `..`.")
        async with self.engine.admit(self.request_head(self.provider)) as caller:
            self.url = url_for(self.provider, caller.upstream, quote(self.path, safe="/:@"), self.headers)
            self.forwarded = forwarded_headers(self.scope["headers"], caller.upstream)
            if self.provider == "openai" and (response_id := fetched_id(self.path)):
                await self.until_client_leaves(self._fetch(caller, response_id))
                return
            if self.scope["method"] != "POST" or (route not in ROUTES and route not in COUNT_ROUTES):
                await self.until_client_leaves(self._only_relay())
                return
            with request_priority.taken():
                body = await self.read_body(bodies.MAX_BODY_BYTES)
            await self.until_client_leaves((self._shape_and_relay if route in ROUTES else self._count)(caller, body))

    async def _refuse_websocket(self) -> None:
        """On a 426 Codex turns to HTTP at once. Daphne can only answer 403."""
        if "websocket.http.response" not in (self.scope.get("extensions") or {}):
            return await self.send({"type": "websocket.close"})
        await self.send({"type": "websocket.http.response.start", "status": 426, "headers": []})
        return await self.send({"type": "websocket.http.response.body", "body": _USE_HTTP.encode()})

    @asynccontextmanager
    async def _upstream(self, headers: Headers, body: bytes | AsyncIterator[bytes]) -> AsyncIterator[httpx.Response]:
        send = self.engine.upstreams.send
        async with aclosing(
            await send(self.scope["method"], self.url, headers, body, self.scope["query_string"])
        ) as response:
            yield response

    async def _fetch(self, caller: Caller, response_id: str) -> None:
        fetched = Fetched()
        try:
            await self._only_relay(fetched)
        finally:
            if billed := fetched.billed():
                await asyncio.shield(
                    self.engine.off_loop(self.engine.background.settle, caller.tenant, response_id, billed)
                )

    async def _only_relay(self, fetched: Fetched | None = None) -> None:
        """A small body is read whole, so that it can be sent again. Any other is streamed."""
        declared = self.headers.get("content-length", "")
        length = int(declared) if declared.isdecimal() else None
        if "transfer-encoding" not in self.headers and (length or 0) <= _BUFFERED_BYTES:
            await self._pass_through(self.forwarded, await self.read_body(bodies.MAX_BODY_BYTES), fetched)
        else:
            sized = [] if length is None else [(b"content-length", declared.encode())]
            await self._pass_through([*self.forwarded, *sized], self.body_chunks(), fetched)

    async def _count(self, caller: Caller, body: bytes) -> None:
        prepared = await self.engine.off_loop(lambda: self.engine.pipeline.preview(self._request(caller, body)))
        untouched = prepared.body is prepared.request.body
        await self._pass_through(self._headers_for(prepared, untouched=untouched), body if untouched else prepared.body)

    async def _pass_through(
        self, headers: Headers, body: bytes | AsyncIterator[bytes], fetched: Fetched | None = None
    ) -> None:
        try:
            async with self._upstream(headers, body) as response:
                await self._start(response, decoded=bool(fetched))
                streamed = response.headers.get("content-type", "").startswith("text/event-stream")
                async for chunk in response.aiter_bytes() if fetched else response.aiter_raw():
                    if fetched:
                        fetched.feed(chunk, streamed=streamed)
                    await self.send_body(chunk, more_body=True)
        except BROKEN as error:
            refusal = self._unreachable(error)
            # Only an error makes the server drop the connection. An orderly end would pass half a reply off as whole.
            raise (ConnectionAbortedError(str(refusal)) if self._started else refusal) from None
        await self.send_body(b"")

    def _headers_for(self, prepared: Prepared, *, untouched: bool) -> Headers:
        ours = {name.encode("latin-1"): value.encode("latin-1") for name, value in prepared.headers.items()}
        dropped = {*ours, *(() if untouched else (b"content-encoding",))}
        return [*(header for header in self.forwarded if header[0] not in dropped), *ours.items()]

    def _request(self, caller: Caller, body: bytes) -> Request:
        decoded = bodies.decode(body, self.headers.get("content-encoding", ""))
        forwarded = {name.decode("latin-1"): value.decode("latin-1") for name, value in self.forwarded}
        return Request(
            caller=caller, dialect=self.dialect, body=decoded, headers=self.headers, url=self.url, forwarded=forwarded
        )

    def _prepare(self, caller: Caller, body: bytes) -> Prepared:
        return self.engine.pipeline.prepare(self._request(caller, body))

    async def _shape_and_relay(self, caller: Caller, body: bytes) -> None:
        arrived = time.perf_counter()
        with request_priority.taken():
            prepared = await self.engine.off_loop(self._prepare, caller, body)
        if keepalive := self.engine.keepalive:
            keepalive.arrived(prepared)
        self._sent = time.perf_counter()
        self._target = (self.url, prepared.conversation.model if prepared.conversation else "")
        ask_for_usage = not prepared.request.left_alone and self._target not in self.engine.refusing_usage
        exchange = Exchange(self.engine.pipeline.ledger, prepared, ask_for_usage=ask_for_usage)
        self.delivery = Delivery(status=_CLIENT_LEFT, whole=False, cg_latency_ms=(self._sent - arrived) * 1000)
        try:
            while await self._round(exchange, body):
                pass
        except BROKEN as error:
            await self._fail(error)
        else:
            # Before the accountant wakes and competes for the interpreter.
            await self.send_body(b"")
        finally:
            self._note(upstream_ms=self.delivery.upstream_ms or self._elapsed_ms())
            completed = exchange.completed(self.delivery)
            if keepalive:
                keepalive.answered(completed, self.scope["query_string"])
            if self._running_id(exchange):
                await asyncio.shield(self._book_later(exchange, completed))
            else:
                self.engine.accounting.submit(completed)
            if exchange.rounds and not completed.whole:
                await asyncio.shield(self.engine.off_loop(exchange.abandon))

    def _note(self, **facts: Any) -> None:
        self.delivery = replace(self.delivery, **facts)

    @staticmethod
    def _running_id(exchange: Exchange) -> str:
        conversation = exchange.prepared.conversation
        return running_id(conversation, exchange.replies[-1]) if conversation and exchange.replies else ""

    async def _expect_fetch(self, exchange: Exchange) -> bool:
        if not self._in_background and (running := self._running_id(exchange)):
            self._in_background = await self.engine.off_loop(self.engine.background.expect, exchange.prepared, running)
        return self._in_background

    async def _book_later(self, exchange: Exchange, completed: Completed) -> None:
        prepared = completed.prepared
        if await self._expect_fetch(exchange):
            for call in prepared.model_calls:
                self.engine.accounting.book_late_call(prepared, call)
        else:
            self.engine.accounting.submit(completed)

    async def _round(self, exchange: Exchange, original: bytes) -> bool:
        """Returns whether another round follows. The client's response is left open."""
        untouched = exchange.body is exchange.prepared.request.body
        headers = self._headers_for(exchange.prepared, untouched=untouched)
        async with self._upstream(headers, original if untouched else exchange.body) as response:
            if exchange.asks_for_usage and response.status_code in _INVALID:
                # Not every gateway names the field that it does not know.
                exchange.stop_asking_for_usage()
                self._sent_again = True
                return True
            if self._sent_again and response.is_success:
                self.engine.refusing_usage[self._target] = True
            limits = {k: v for k, v in response.headers.items() if k.startswith("anthropic-ratelimit-unified-")}
            self._note(ttfb_ms=self.delivery.ttfb_ms or self._elapsed_ms(), limits=limits)
            kind = response.headers.get("content-type")
            streamed = kind.startswith("text/event-stream") if kind else self._asked_for_a_stream(exchange)
            if response.is_success and streamed:
                return await self._relay_stream(exchange, response)
            return await self._relay_whole(exchange, response, await response.aread())

    @staticmethod
    def _asked_for_a_stream(exchange: Exchange) -> bool:
        conversation = exchange.prepared.conversation
        return conversation is not None and conversation.value("stream") is True

    async def _relay_whole(self, exchange: Exchange, response: httpx.Response, content: bytes) -> bool:
        self._note(status=response.status_code)
        if self._started:
            # A hidden round failed in the middle of the client's stream.
            await self.send_body(self.dialect.error_event(self._error_in(response, content)), more_body=True)
            return False
        if response.is_success:
            exchange.take_whole(content)
            if exchange.next_round():
                return True
            content = await self._conclude(exchange)
            # Before the client can fetch it.
            await self._expect_fetch(exchange)
        self._note(whole=True)
        if exchange.prepared.edits_unknown and self.dialect.refuses_signature(response.status_code, content):
            raise ledger_unavailable()
        await self._start(response, decoded=True, length=len(content))
        await self.send_body(content, more_body=True)
        return False

    async def _relay_stream(self, exchange: Exchange, response: httpx.Response) -> bool:
        self._note(status=response.status_code)
        if not self._started:
            await self._start(response, decoded=True)
        exchange.open_stream()
        stream, chunks = exchange.stream, response.aiter_bytes()
        assert stream
        async for chunk in chunks:
            await self._write(exchange.feed(chunk) if chunk else b"")
            if stream.ended:
                break
        else:
            await self._write(exchange.feed(b""))
        again = exchange.next_round()
        if not again:
            self._note(whole=bool(exchange.replies[-1].stop_reason) and not stream.failed)
            self._note(upstream_ms=self._elapsed_ms())
            await self._write(await self._conclude(exchange))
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

    async def _start(self, response: httpx.Response, *, decoded: bool, length: int | None = None) -> None:
        self._started = True
        headers = returned_headers(response, decoded=decoded)
        sized = [] if length is None else [(b"content-length", str(length).encode())]
        await self.send_headers(status=response.status_code, headers=headers + sized)

    async def _write(self, data: bytes) -> None:
        if data:
            await self.send_body(data, more_body=True)

    async def _fail(self, error: Exception) -> None:
        refusal = self._unreachable(error)
        if not self._started:
            self._note(status=refusal.status)
            # Only a call that never connected is known to have cost nothing.
            self._note(whole=isinstance(error, _NEVER_CONNECTED))
            raise refusal from None
        await self.send_body(self.dialect.error_event(self.dialect.error("api_error", str(refusal))))

    def _unreachable(self, error: Exception) -> Refused:
        # A library's message may quote the URL, and a URL may hold a key.
        cause, host = type(error.__cause__ or error).__name__, httpx.URL(self.url).netloc.decode()
        unanswered = "could not be reached" if isinstance(error, _NEVER_CONNECTED) else "gave no valid reply"
        what = "broke off its reply" if self._started else unanswered
        log.warning("upstream %s %s: %s", host, what, cause)
        status = 504 if isinstance(error, httpx.ReadTimeout) else 502
        return Refused(status, "upstream_error", f"context-guru: the upstream {host} {what} ({cause}).")

    def _error_in(self, response: httpx.Response, content: bytes) -> Json:
        with suppress(Unparsable):
            document: Any = loads(content)
            if isinstance(document, dict) and "error" in document:
                return document
        return self.dialect.error("api_error", f"The upstream answered {response.status_code}, not with a stream.")

    def _elapsed_ms(self) -> float:
        return (time.perf_counter() - self._sent) * 1000
