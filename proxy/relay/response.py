"""An upstream's reply, as it comes."""

from collections.abc import AsyncIterator

import aiohttp
import httpx


class Response:
    """httpx's own takes a few tenths of a millisecond, so one is made only to decode, or for a route to read."""

    def __init__(self, answer: aiohttp.ClientResponse) -> None:
        self._answer = answer
        self.status_code, self.is_success = answer.status, 200 <= answer.status < 300
        self.headers, self.raw_headers = answer.headers, answer.raw_headers

    def raw_chunks(self) -> AsyncIterator[bytes]:
        return self._answer.content.iter_any()

    def chunks(self) -> AsyncIterator[bytes]:
        """Without their content encoding."""
        return self.as_httpx().aiter_bytes() if "content-encoding" in self.headers else self.raw_chunks()

    async def read(self) -> bytes:
        return b"".join([chunk async for chunk in self.chunks()])

    def as_httpx(self) -> httpx.Response:
        return httpx.Response(self.status_code, headers=self.raw_headers, content=self.raw_chunks())

    async def aclose(self) -> None:
        self._answer.release()
        await self._answer.wait_for_close()
