"""Admits the one tenant of a local proxy."""

import hmac
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from contextguru.options import ServerOptions, is_loopback
from proxy.caller import RequestHead, Upstream
from proxy.choices import LOCAL_ACCOUNT, AccountChoices
from proxy.dialects.base import Provider
from proxy.errors import Refused
from proxy.options import ProxyOptions


def upstreams(proxy: ProxyOptions, server: ServerOptions) -> dict[Provider, Upstream]:
    anthropic = openai = None
    if server.server_keys and server.anthropic_api_key:
        anthropic = {"x-api-key": server.anthropic_api_key.get_secret_value()}
    if server.server_keys and server.openai_api_key:
        openai = {"authorization": f"Bearer {server.openai_api_key.get_secret_value()}"}
    return {
        "anthropic": Upstream(base_url=proxy.anthropic_upstream, credentials=anthropic),
        "openai": Upstream(base_url=proxy.openai_upstream, credentials=openai),
    }


class LocalAdmit:
    def __init__(self, proxy: ProxyOptions, server: ServerOptions) -> None:
        self._token, self._upstreams = server.proxy_token, upstreams(proxy, server)

    @asynccontextmanager
    async def __call__(self, head: RequestHead) -> AsyncIterator[tuple[AccountChoices, Upstream]]:
        upstream = self._upstreams[head.provider]
        if not self._may_enter(head, key_is_replaced=upstream.credentials is not None):
            raise Refused(401, "auth", "This proxy needs its PROXY_TOKEN, in the x-context-guru-token header.")
        yield LOCAL_ACCOUNT, upstream

    def _may_enter(self, head: RequestHead, *, key_is_replaced: bool) -> bool:
        if self._token is None:
            return not key_is_replaced or is_loopback(head.address)
        # A token in the key's place would go upstream, unless a server key replaces it.
        places = ["x-context-guru-token", *(["x-api-key", "authorization"] if key_is_replaced else [])]
        offered = (head.headers.get(place, "").removeprefix("Bearer ").encode() for place in places)
        return any(hmac.compare_digest(each, self._token.get_secret_value().encode()) for each in offered)
