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


def outbound_proxy(url: httpx.URL) -> httpx.Proxy | None:
    """From HTTPS_PROXY and NO_PROXY, which httpx ignores once it is given a transport."""
    proxies = getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    if not address or proxy_bypass(url.netloc.decode()):
        return None
    return httpx.Proxy(address if "://" in address else f"http://{address}")
