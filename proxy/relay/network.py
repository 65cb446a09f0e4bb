"""How to reach an upstream from inside a company's network."""

import os
import ssl
from collections.abc import Iterable
from contextlib import suppress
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
        context.load_verify_locations(extra)
    return context


def check_certificate_files() -> None:
    """For the start, which does not wait for the system's own certificates."""
    for variable in ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"):
        if path := os.environ.get(variable):
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
            except OSError as error:
                raise BadOption(f"{variable}: {path}: {error.strerror}") from None


def check_outbound_proxies(upstreams: Iterable[str]) -> None:
    for upstream in upstreams:
        outbound_proxy(httpx.URL(upstream))


def outbound_proxy(url: httpx.URL) -> httpx.Proxy | None:
    """From HTTPS_PROXY and NO_PROXY, which httpx ignores once it is given a transport."""
    proxies = getproxies()
    scheme = url.scheme if proxies.get(url.scheme) else "all"
    if not (address := proxies.get(scheme)) or proxy_bypass(url.netloc.decode()):
        return None
    with suppress(ValueError, httpx.InvalidURL):
        proxy = httpx.Proxy(address if "://" in address else f"http://{address}")
        if proxy.url.scheme in ("http", "https"):
            return proxy
    # The address is not repeated, since it may hold a password.
    raise BadOption(
        f"{scheme.upper()}_PROXY: only an HTTP proxy can be used, not SOCKS; set {url.scheme.upper()}_PROXY to an "
        f"http:// address, or add {url.host} to NO_PROXY"
    )
