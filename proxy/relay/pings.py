"""Takes a ping upstream."""

import asyncio
from contextlib import aclosing

import httpx

from proxy.keepalive.holds import UpstreamCall
from proxy.keepalive.pings import TIMEOUT_SECONDS, PingAnswer
from proxy.relay.upstream import BROKEN, UpstreamClient


async def post_ping(client: UpstreamClient, call: UpstreamCall, *, timeout: float = TIMEOUT_SECONDS) -> PingAnswer:
    headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in call.headers.items()]
    try:
        async with (
            asyncio.timeout(timeout),
            aclosing(await client.send("POST", call.url, headers, call.body, call.query)) as response,
        ):
            return PingAnswer(response.status_code, await response.aread())
    except (httpx.ConnectError, httpx.ConnectTimeout):
        return PingAnswer(502)
    except BROKEN:
        return PingAnswer(504, may_be_billed=True)
