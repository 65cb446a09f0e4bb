"""Takes a ping upstream."""

import asyncio
from contextlib import aclosing

from proxy.keepalive.holds import UpstreamCall
from proxy.keepalive.pings import TIMEOUT_SECONDS, PingAnswer
from proxy.relay.upstream import BROKEN, NEVER_CONNECTED, UpstreamClient
from proxy.routes.base import CannotSign
from proxy.routes.registry import ROUTES


async def post_ping(client: UpstreamClient, call: UpstreamCall, *, timeout: float = TIMEOUT_SECONDS) -> PingAnswer:
    headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in call.headers.items()]
    try:
        async with (
            asyncio.timeout(timeout),
            aclosing(
                await client.send(ROUTES[call.provider], "POST", call.url, headers, call.body, call.query)
            ) as response,
        ):
            return PingAnswer(response.status_code, await response.read())
    except CannotSign as refusal:
        return PingAnswer(refusal.status)
    except NEVER_CONNECTED:
        return PingAnswer(502)
    except BROKEN:
        return PingAnswer(504, may_be_billed=True)
