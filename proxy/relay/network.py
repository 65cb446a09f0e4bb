"""How to reach an upstream from inside a company's network."""

import os
import ssl
from functools import cache
from urllib.request import getproxies, proxy_bypass

import httpx

from proxy.errors import BadOption


@cache
def ssl_context() -> ssl.SSLContext:
    """Checks certificates, and also trusts the private CA that agents built on Node are given."""
    context = httpx.create_ssl_context()
    context.load_default_certs()
    if extra := os.environ.get("NODE_EXTRA_CA_CERTS"):
        try:
            context.load_verify_locations(extra)
        except OSError as error:
            raise BadOption(f"NODE_EXTRA_CA_CERTS: {extra}: {error.strerror}") from None
    return context


def outbound_proxy(url: httpx.URL) -> httpx.Proxy | None:
    """From HTTPS_PROXY and NO_PROXY, which httpx ignores once it is given a transport."""
    proxies = getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    if not address or proxy_bypass(url.netloc.decode()):
        return None
    return httpx.Proxy(address if "://" in address else f"http://{address}")
