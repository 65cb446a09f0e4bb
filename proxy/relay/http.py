"""What the proxy's HTTP consumers share."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl

from channels.generic.http import AsyncHttpConsumer

from proxy.caller import RequestHead
from proxy.dialects.spans import dumps
from proxy.errors import OverBudget, Refused
from proxy.relay.bodies import TooLarge
from proxy.relay.engine import Engine
from proxy.routes.base import Route
from proxy.routes.registry import ROUTES


class ClientLeft(Exception):
    pass


class ProxyConsumer(AsyncHttpConsumer):
    """Channels' own loop makes a thread hop for every chunk and misses a disconnect, so `__call__` is replaced."""

    scope: Any
    engine: Engine
    route: Route = ROUTES["anthropic"]
    """Whose form our own errors take."""

    def __init__(self, **parts: Any) -> None:
        vars(self).update(parts)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        self.scope, self.base_send, self._receive = scope, send, receive
        self._body_read = asyncio.Event()
        try:
            await self.serve()
        except Refused as refusal:
            self.engine.tally.refused(refusal)
            await self.refuse(refusal)
        except ClientLeft:
            pass

    async def serve(self) -> None:
        raise NotImplementedError

    @cached_property
    def headers(self) -> dict[str, str]:
        return {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in self.scope["headers"]}

    @cached_property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.scope["query_string"].decode("latin-1")))

    def request_head(self, *, forwarded: bool = True) -> RequestHead:
        address = (self.scope.get("client") or ("",))[0]
        return RequestHead(provider=self.route.name, headers=self.headers, address=address, forwarded=forwarded)

    def require(self, method: str) -> None:
        if self.scope["method"] != method:
            raise Refused(405, "method_not_allowed", f"This route takes {method}.")

    async def body_chunks(self) -> AsyncIterator[bytes]:
        while not self._body_read.is_set():
            if (message := await self._receive())["type"] != "http.request":
                raise ClientLeft
            if not message.get("more_body"):
                self._body_read.set()
            yield message.get("body", b"")

    async def read_body(self, limit: int) -> bytes:
        declared = self.headers.get("content-length", "")
        if declared.isdecimal() and int(declared) > limit:
            raise TooLarge(limit)
        chunks, size = [], 0
        async for chunk in self.body_chunks():
            chunks.append(chunk)
            if (size := size + len(chunk)) > limit:
                raise TooLarge(limit)
        return b"".join(chunks)

    async def _client_leaves(self) -> None:
        await self._body_read.wait()
        await self._receive()

    async def until_client_leaves(self, work: Awaitable[None]) -> None:
        """Cancels the work if the client hangs up after sending its body."""
        working, leaving = asyncio.ensure_future(work), asyncio.ensure_future(self._client_leaves())
        try:
            await asyncio.wait((working, leaving), return_when=asyncio.FIRST_COMPLETED)
        finally:
            leaving.cancel()
            working.cancel()
            await asyncio.wait((working,))
        if not working.cancelled():
            working.result()

    async def respond(self, status: int, body: bytes, content_type: str = "application/json", **headers: str) -> None:
        named = {"content-type": content_type, "content-length": str(len(body)), "x-content-type-options": "nosniff"}
        named |= {name.replace("_", "-"): value for name, value in headers.items()}
        await self.send_response(
            status, body, headers=[(name.encode(), value.encode()) for name, value in named.items()]
        )

    async def refuse(self, refusal: Refused) -> None:
        more = {"limit_bytes": refusal.limit} if isinstance(refusal, TooLarge) else refusal.details
        wait = (
            {} if refusal.retry_after is None else {"retry_after": str(refusal.retry_after), "x_should_retry": "true"}
        )
        kind = refusal.reason
        if isinstance(refusal, OverBudget):
            kind, wait = refusal.kind, {"x_should_retry": "false"}
        elif refusal.status == 401:
            # Claude Code would try again and again, in silence, before it showed what to do.
            wait = {"x_should_retry": "false"}
        error = self.route.error(refusal.status, kind, str(refusal), **more)
        await self.respond(refusal.status, dumps(error), **wait)
