"""Admits the one tenant of a local proxy."""

import hmac
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from contextguru.options import ServerOptions, is_loopback
from proxy.caller import RequestHead, Upstream
from proxy.choices import LOCAL_ACCOUNT, AccountChoices
from proxy.errors import Refused
from proxy.routes.registry import KEY_HEADERS, ROUTES


class LocalAdmit:
    def __init__(self, server: ServerOptions) -> None:
        keys = {name: ROUTES[name].credentials(key.get_secret_value()) for name, key in server.keys_in_use.items()}
        self._upstreams = {
            name: Upstream(base_url=url, credentials=keys.get(name)) for name, url in server.base_urls.items()
        }
        self._token = server.proxy_token
        self._serves_others = server.serves_others

    @asynccontextmanager
    async def __call__(self, head: RequestHead) -> AsyncIterator[tuple[AccountChoices, Upstream]]:
        upstream = self._upstreams[head.provider]
        if not self._may_enter(head, key_is_replaced=upstream.credentials is not None):
            raise Refused(401, "auth", "This proxy needs its PROXY_TOKEN, in the x-context-guru-token header.")
        passed_on = any(name in head.headers for name in ("forwarded", "x-forwarded-for", "x-real-ip"))
        is_the_user = is_loopback(head.address) and not (self._serves_others or passed_on)
        yield LOCAL_ACCOUNT, replace(upstream, may_sign=is_the_user)

    def _may_enter(self, head: RequestHead, *, key_is_replaced: bool) -> bool:
        if self._token is None:
            return not key_is_replaced or is_loopback(head.address)
        # A token in the key's place would go upstream, unless a server key replaces it.
        places = ["x-context-guru-token", *(KEY_HEADERS if key_is_replaced else [])]
        offered = (head.headers.get(place, "").removeprefix("Bearer ").encode() for place in places)
        return any(hmac.compare_digest(each, self._token.get_secret_value().encode()) for each in offered)
