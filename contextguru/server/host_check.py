"""Keeps web pages out: a foreign Host is DNS rebinding, and a foreign Origin is another site's script or form."""

import ipaddress
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from django.http.request import split_domain_port, validate_host

from contextguru.options import ServerOptions, is_loopback
from contextguru.server.fixed_reply import App, FixedReply

_FOREIGN_HOST = FixedReply.error(403, "This server does not answer to that host name. Add it to --allowed-hosts.")
_FOREIGN_ORIGIN = FixedReply.error(403, "Requests from other web sites are refused.")


def _is_ip_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name.strip("[]"))
    except ValueError:
        return False
    return True


class Guard:
    def __init__(self, app: App, options: ServerOptions, public_url: str | None = None) -> None:
        self._app = app
        self._public_url = public_url or ""
        self._options = options
        self._refusal = lru_cache(256)(self._judge)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        refusal = None
        if scope["type"] != "lifespan":
            # Repeated headers are joined, which no check below lets through.
            host = b",".join(value for name, value in scope["headers"] if name == b"host")
            origin = b",".join(value for name, value in scope["headers"] if name == b"origin")
            refusal = self._refusal(host.decode("latin-1").lower(), origin.decode("latin-1").lower())
        await (refusal or self._app)(scope, receive, send)

    def _judge(self, host: str, origin: str) -> FixedReply | None:
        if not self._is_our_host(host):
            return _FOREIGN_HOST
        return _FOREIGN_ORIGIN if origin and not self._is_our_origin(origin, host) else None

    def _is_our_host(self, host: str) -> bool:
        # Django takes no underscore, which container names often have.
        name, _ = split_domain_port(host.replace("_", "-"))
        listen, public = self._options.listen, urlsplit(self._public_url).hostname or ""
        known = [each.replace("_", "-") for each in (listen.host, public, *self._options.allowed_hosts)]
        return (
            is_loopback(name)
            or (bool(name) and validate_host(name.strip("[]"), [each.strip("[]") for each in known]))
            # Rebinding needs a name. Behind a port mapping the server cannot know its own addresses.
            or (listen.on_every_interface and _is_ip_address(name))
        )

    def _is_our_origin(self, origin: str, host: str) -> bool:
        scheme, _, authority = origin.partition("://")
        name, port = split_domain_port(authority)
        host_name, host_port = split_domain_port(host)
        # A reverse proxy may rewrite Host. Patterns do not count: a sibling subdomain is another site.
        return scheme in ("http", "https") and (
            authority == host
            or origin == self._public_url
            or (is_loopback(name) and is_loopback(host_name) and port == host_port)
            or (not port and name in self._options.allowed_hosts)
        )
