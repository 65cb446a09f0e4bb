"""httpx's interface over aiohttp's connections, which cost less than its own."""

import asyncio

import aiohttp
from aiohttp.connector import Connection
from httpx_aiohttp import AiohttpTransport

_IDLE_SECONDS = 15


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


class Transport(AiohttpTransport):
    def get_client(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            response_class=_Response,
        )
