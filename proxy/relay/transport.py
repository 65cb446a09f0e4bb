"""Carries a request over aiohttp's connections, which cost less than httpx's."""

import asyncio
import base64
import ssl
from collections.abc import AsyncIterator
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import Any
from weakref import WeakSet

import aiohttp
import httpx
import yarl
from aiohttp.connector import Connection

from proxy.relay.response import Response

_CONNECT_SECONDS = 30
_IDLE_SECONDS = 15
_NOT_ADDED = ("User-Agent", "Accept", "Accept-Encoding", "Content-Type")
_reused = ContextVar("reused", default=False)
_parsed_url = lru_cache(256)(partial(yarl.URL, encoded=True))


class StaleConnection(Exception):
    """A pooled connection closed before any of the reply came, as one does that the far side had given up."""


class _Response(aiohttp.ClientResponse):
    """After a malformed chunk aiohttp closes the connection and stops its timer, but never wakes the body's reader."""

    async def start(self, connection: Connection) -> aiohttp.ClientResponse:
        protocol = connection.protocol
        await super().start(connection)
        if protocol is not None and (closed := protocol.closed):
            # Once for a connection, however many replies it carries.
            closed.remove_done_callback(_retrieve)
            closed.add_done_callback(_retrieve)
            closed.add_done_callback(self._end)
            self.content.on_eof(lambda: self._forget(closed))
        else:
            self._end()
        return self

    def _forget(self, closed: asyncio.Future[None]) -> None:
        closed.remove_done_callback(self._end)

    def _end(self, _: object = None) -> None:
        if not self.content.is_eof() and not self.content.exception():
            self.content.set_exception(aiohttp.ClientPayloadError("the connection closed within the body"))


def _retrieve(closed: asyncio.Future[None]) -> None:
    """Or asyncio would log the reset of an idle connection as an error."""
    if not closed.cancelled():
        closed.exception()


class _Connector(aiohttp.TCPConnector):
    """Says whether the connection that it hands out has carried a request before."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._used: WeakSet[object] = WeakSet()

    async def connect(self, *arguments: Any, **options: Any) -> Connection:
        _reused.set(False)
        connection = await super().connect(*arguments, **options)
        _reused.set(connection.protocol in self._used)
        self._used.add(connection.protocol)
        return connection


class Transport:
    """To one origin. It adds no header of its own, keeps no cookie and follows no redirect."""

    def __init__(self, *, verify: ssl.SSLContext, proxy: httpx.Proxy | None, pooled: bool, silence: float) -> None:
        pooling = {"keepalive_timeout": _IDLE_SECONDS} if pooled else {"force_close": True}
        self._session = aiohttp.ClientSession(
            connector=_Connector(limit=0, **pooling),
            cookie_jar=aiohttp.DummyCookieJar(),
            response_class=_Response,
            skip_auto_headers=_NOT_ADDED,
            auto_decompress=False,
            timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS, sock_read=silence or None),
        )
        self._verify, self._proxy = verify, str(proxy.url) if proxy else None
        login = proxy and proxy.raw_auth and base64.b64encode(b":".join(proxy.raw_auth)).decode()
        self._proxy_login = {"Proxy-Authorization": f"Basic {login}"} if login else {}

    async def send(self, request: httpx.Request, streamed_body: AsyncIterator[bytes] | None) -> Response:
        headers = [each for each in request.headers.multi_items() if each[0] != "transfer-encoding"]
        # Without a tunnel, the proxy reads the request's own headers.
        tunnelled = request.url.scheme == "https"
        try:
            answer = await self._session.request(
                request.method,
                _parsed_url(str(request.url)),
                headers=headers if tunnelled else [*headers, *self._proxy_login.items()],
                data=streamed_body or request.content or None,
                allow_redirects=False,
                ssl=self._verify,
                proxy=self._proxy,
                proxy_headers=self._proxy_login if tunnelled else None,
            )
        except aiohttp.ClientError as error:
            if _reused.get() and _closed_in_silence(error):
                raise StaleConnection from None
            raise
        return Response(answer)

    async def aclose(self) -> None:
        await self._session.close()


def _closed_in_silence(error: BaseException) -> bool:
    if isinstance(error, aiohttp.ServerDisconnectedError):
        # Otherwise it holds the part of a reply that came.
        return isinstance(error.message, str)
    return isinstance(error, aiohttp.ClientOSError | aiohttp.ClientConnectionResetError)
