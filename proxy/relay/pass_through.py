"""Sends a request upstream, and hands the reply back as it comes."""

import logging
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager

import aiohttp
import httpx

from proxy.dialects.responses.background import Fetched
from proxy.errors import Refused
from proxy.pipeline.request import Prepared
from proxy.relay import bodies
from proxy.relay.http import ProxyConsumer
from proxy.relay.response import Response
from proxy.relay.upstream import BROKEN, NEVER_CONNECTED, Headers, returned_headers

log = logging.getLogger(__name__)
_BUFFERED_BYTES = 1 << 20


class PassThrough(ProxyConsumer):
    url: str
    forwarded: Headers
    signed = False
    """The request goes under this process's own cloud identity."""
    started = False
    """The client has its status line."""

    @asynccontextmanager
    async def call_upstream(self, headers: Headers, body: bytes | AsyncIterator[bytes]) -> AsyncIterator[Response]:
        send = self.engine.upstreams.send
        async with aclosing(
            await send(self.route, self.scope["method"], self.url, headers, body, self.scope["query_string"])
        ) as response:
            yield response

    async def only_relay(self, fetched: Fetched | None = None) -> None:
        """A body is read whole if it must be signed, or is small enough to send again. Any other is streamed."""
        declared = self.headers.get("content-length", "")
        length = int(declared) if declared.isdecimal() else None
        if self.signed or ("transfer-encoding" not in self.headers and (length or 0) <= _BUFFERED_BYTES):
            await self.pass_through(self.forwarded, await self.read_body(bodies.MAX_BODY_BYTES), fetched)
        else:
            sized = [] if length is None else [(b"content-length", declared.encode())]
            await self.pass_through([*self.forwarded, *sized], self.body_chunks(), fetched)

    async def pass_through(
        self, headers: Headers, body: bytes | AsyncIterator[bytes], fetched: Fetched | None = None
    ) -> None:
        try:
            async with self.call_upstream(headers, body) as response:
                await self.start_reply(response, decoded=bool(fetched))
                streamed = response.headers.get("content-type", "").startswith("text/event-stream")
                async for chunk in response.chunks() if fetched else response.raw_chunks():
                    if fetched:
                        fetched.feed(chunk, streamed=streamed)
                    await self.send_body(chunk, more_body=True)
        except BROKEN as error:
            refusal = self.unreachable(error)
            # Only an error makes the server drop the connection. An orderly end would pass half a reply off as whole.
            raise (ConnectionAbortedError(str(refusal)) if self.started else refusal) from None
        await self.send_body(b"")

    def headers_for(self, prepared: Prepared, *, untouched: bool) -> Headers:
        ours = {name.encode("latin-1"): value.encode("latin-1") for name, value in prepared.headers.items()}
        dropped = {*ours, *(() if untouched else (b"content-encoding",))}
        return [*(header for header in self.forwarded if header[0] not in dropped), *ours.items()]

    async def start_reply(self, response: Response, *, decoded: bool, length: int | None = None) -> None:
        self.started = True
        headers = returned_headers(response, decoded=decoded)
        sized = [] if length is None else [(b"content-length", str(length).encode())]
        await self.send_headers(status=response.status_code, headers=headers + sized)

    def unreachable(self, error: Exception) -> Refused:
        # A library's message may quote the URL, and a URL may hold a key.
        culprit = error if isinstance(error, aiohttp.ClientError) else error.__cause__ or error
        cause, host = type(culprit).__name__, httpx.URL(self.url).netloc.decode()
        unanswered = "could not be reached" if isinstance(error, NEVER_CONNECTED) else "gave no valid reply"
        what = "broke off its reply" if self.started else unanswered
        log.warning("upstream %s %s: %s", host, what, cause)
        status = 504 if isinstance(error, aiohttp.SocketTimeoutError) else 502
        return Refused(status, "upstream_error", f"context-guru: the upstream {host} {what} ({cause}).")
