"""httpx's interface over aiohttp's connections, which cost less than its own."""

import asyncio
import ssl
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

import aiohttp
import httpx
from aiohttp.connector import Connection
from httpx_aiohttp import AiohttpTransport

_IDLE_SECONDS = 15
_reused = ContextVar("reused", default=False)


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


class Transport(AiohttpTransport):
    def __init__(self, *, verify: ssl.SSLContext, proxy: httpx.Proxy | None, pooled: bool) -> None:
        super().__init__(verify=verify, proxy=proxy)
        self._pooling = {"keepalive_timeout": _IDLE_SECONDS} if pooled else {"force_close": True}

    def get_client(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=_Connector(limit=0, **self._pooling),
            cookie_jar=aiohttp.DummyCookieJar(),
            response_class=_Response,
        )

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        try:
            return await super().handle_async_request(request)
        except Exception as error:
            if _reused.get() and _closed_in_silence(error.__cause__ or error):
                raise StaleConnection from None
            raise


def _closed_in_silence(error: BaseException) -> bool:
    if isinstance(error, aiohttp.ServerDisconnectedError):
        # Otherwise it holds the part of a reply that came.
        return isinstance(error.message, str)
    return isinstance(error, aiohttp.ClientOSError | aiohttp.ClientConnectionResetError)
