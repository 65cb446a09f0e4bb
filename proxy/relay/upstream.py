"""Which headers go upstream and come back, and the client that carries them."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache

import aiohttp
import httpx
from aiohttp.http import HttpProcessingError

from proxy.caller import Upstream
from proxy.relay.bodies import ENCODINGS
from proxy.relay.network import outbound_proxy, ssl_context
from proxy.relay.response import Response
from proxy.relay.transport import StaleConnection, Transport
from proxy.routes.base import CannotSign, Route
from proxy.routes.registry import KEY_HEADERS

Headers = list[tuple[bytes, bytes]]
BROKEN = (OSError, aiohttp.ClientError, HttpProcessingError, httpx.DecodingError)
"""What a call upstream may raise."""
NEVER_CONNECTED = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)

_HOP_BY_HOP = {
    b"connection",
    b"keep-alive",
    b"proxy-authenticate",
    b"proxy-authorization",
    b"proxy-connection",
    b"te",
    b"trailer",
    b"transfer-encoding",
    b"upgrade",
}
# What a front proxy adds would tell the provider each user's address.
_FRONT_PROXY = {b"forwarded", b"x-forwarded-for", b"x-forwarded-host", b"x-forwarded-proto", b"x-real-ip"}
_NOT_FORWARDED = _HOP_BY_HOP | _FRONT_PROXY | {b"host", b"content-length", b"cookie", b"expect"}
_CREDENTIALS = {name.encode() for name in KEY_HEADERS}
_SIGN_SECONDS = 30
_CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")
_parsed_url = lru_cache(256)(httpx.URL)


def forwarded_headers(headers: Iterable[tuple[bytes, bytes]], upstream: Upstream) -> Headers:
    headers = [(name.lower(), value) for name, value in headers]
    named = {token.strip().lower() for name, value in headers if name == b"connection" for token in value.split(b",")}
    dropped = _NOT_FORWARDED | named | set(_CREDENTIALS if upstream.credentials is not None else ())
    kept = [
        (name, _decodable(value) if name == b"accept-encoding" else value)
        for name, value in headers
        if name not in dropped and not name.startswith(b"x-context-guru-")
    ]
    return kept + [(name.encode(), value.encode()) for name, value in (upstream.credentials or {}).items()]


def _decodable(accepted: bytes) -> bytes:
    codings = accepted.split(b",")
    known = [coding for coding in codings if coding.partition(b";")[0].strip().decode("latin-1") in ENCODINGS]
    return b",".join(known).strip() or b"identity"


def returned_headers(response: Response, *, decoded: bool) -> Headers:
    dropped = _HOP_BY_HOP | ({b"content-encoding", b"content-length"} if decoded else set())
    # The provider's cookies are not ours to set on this origin.
    return [
        (name.lower(), value) for name, value in response.raw_headers if name.lower() not in {*dropped, b"set-cookie"}
    ]


class UpstreamClient:
    def __init__(self, *, silence: float) -> None:
        self._silence = silence
        self._transports: dict[tuple[str, bytes, bool], Transport] = {}
        # Of their own, so that a login that hangs holds up nothing else.
        self._signers = ThreadPoolExecutor(4, thread_name_prefix="sign")

    async def send(
        self,
        route: Route,
        method: str,
        url: str,
        headers: Headers,
        body: bytes | AsyncIterator[bytes],
        query: bytes = b"",
    ) -> Response:
        """The caller closes the response."""
        target = _parsed_url(f"{url}?{query.decode('latin-1')}" if query else url)
        request = httpx.Request(method, target, headers=headers, content=body)
        request = await self._sign(route, request) if route.is_signed(request.headers) else route.sign(request)
        # A streamed body cannot be sent twice, so it never risks an idle connection.
        if not isinstance(body, bytes):
            return await self._send(request, body, pooled=False)
        with suppress(StaleConnection):
            return await self._send(request, pooled=True)
        return await self._send(request, pooled=False)

    async def _sign(self, route: Route, request: httpx.Request) -> httpx.Request:
        try:
            async with asyncio.timeout(_SIGN_SECONDS):
                return await asyncio.wrap_future(self._signers.submit(route.sign, request))
        except TimeoutError:
            raise CannotSign(f"The cloud's credentials did not come within {_SIGN_SECONDS} seconds.") from None

    async def _send(
        self, request: httpx.Request, streamed_body: AsyncIterator[bytes] | None = None, *, pooled: bool
    ) -> Response:
        key = (request.url.scheme, request.url.netloc, pooled)
        if key not in self._transports:
            proxy = outbound_proxy(request.url)
            self._transports[key] = Transport(verify=ssl_context(), proxy=proxy, pooled=pooled, silence=self._silence)
        response = await self._transports[key].send(request, streamed_body)
        values = b"".join(value for _, value in response.raw_headers)
        if not 200 <= response.status_code <= 599 or _CONTROL_CHARACTER.search(values):
            await response.aclose()
            raise HttpProcessingError(message="a status or header that cannot be passed on")
        return response

    async def aclose(self) -> None:
        self._signers.shutdown(wait=False, cancel_futures=True)
        for transport in self._transports.values():
            await transport.aclose()
