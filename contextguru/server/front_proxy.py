"""Behind a front proxy: gives each request the address and the scheme that its sender really had."""

from typing import Any

from contextguru.options.deployment import DeploymentOptions
from contextguru.server.fixed_reply import App
from tenants.addresses import parse_address


class Forwarded:
    """The headers stay, so a request that was passed on never counts as this machine's own."""

    def __init__(self, app: App, options: DeploymentOptions) -> None:
        self._app, self._proxies, self._https = app, options.trusted_proxies, options.is_https

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if self._proxies and scope.get("client"):
            hops = b",".join(value for name, value in scope["headers"] if name == b"x-forwarded-for")
            scope = scope | {"client": (self._sender(scope["client"][0], hops.decode("latin-1")), 0)}
        if self._https and scope["type"] == "http":
            # Not every TLS terminator says so, and a redirect to https would then never end.
            scope = scope | {"scheme": "https"}
        await self._app(scope, receive, send)

    def _sender(self, peer: str, hops: str) -> str:
        """Each trusted proxy is believed about the hop before it. Whatever is further left, the sender wrote."""
        sender = parse_address(peer)
        for hop in map(parse_address, reversed(hops.split(","))):
            if not (hop and sender and any(sender in network for network in self._proxies)):
                break
            sender = hop
        return str(sender or peer)
