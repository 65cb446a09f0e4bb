"""A company's proxy: the agent must reach ours without it, and ours must use it as the agent would have."""

from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

_PROXIES = ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy")
_CERTIFICATES = ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR")
NO_PROXY = ("NO_PROXY", "no_proxy")
NETWORK_VARIABLES = (*_PROXIES, *NO_PROXY, *_CERTIFICATES)
_LOOPBACK = ("127.0.0.1", "localhost")


def network_of(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: environ[name] for name in NETWORK_VARIABLES if environ.get(name)}


def company_proxy(environ: Mapping[str, str]) -> str:
    """The name of a variable that sets one. Claude Code uses HTTPS_PROXY for plain HTTP too, so any of them counts."""
    return next((name for name in _PROXIES if environ.get(name)), "")


def has_password(environ: Mapping[str, str]) -> bool:
    return any("@" in environ.get(name, "") for name in _PROXIES)


def exempt_hosts(environ: Mapping[str, str], name: str) -> list[str]:
    """Programs differ in the spelling that they prefer, and fall back on the other."""
    return next(filter(None, map(environ.get, (name, *NO_PROXY))), "").replace(",", " ").split()


def loopback_exemption(environ: Mapping[str, str], url: str) -> dict[str, str]:
    """Both spellings of NO_PROXY, as the user has them, with loopback added. Empty if `url` is another machine's."""
    if not (host := loopback_host(url)):
        return {}
    own = {name: exempt_hosts(environ, name) for name in NO_PROXY}
    # Most programs take * for "every host" only when it stands alone.
    return {
        name: "*" if hosts == ["*"] else ",".join(dict.fromkeys([*hosts, *_LOOPBACK, host]))
        for name, hosts in own.items()
    }


def is_intercepted(environ: Mapping[str, str], url: str) -> bool:
    """Whether requests to a proxy of ours on loopback may go to the company's instead."""
    host, lists = loopback_host(url), [exempt_hosts(environ, name) for name in NO_PROXY]
    return bool(host and company_proxy(environ)) and not all(host in hosts or hosts == ["*"] for hosts in lists)


def way_out(environ: Mapping[str, str]) -> list[str]:
    """Equal for two environments that reach a provider alike."""
    exempt = {host for name in NO_PROXY for host in exempt_hosts(environ, name) if company_proxy(environ)}
    own = [f"{name}={environ[name]}" for name in (*_PROXIES, *_CERTIFICATES) if environ.get(name)]
    return [*own, *sorted(exempt - {*_LOOPBACK, "::1"})]


def loopback_host(url: str) -> str:
    with suppress(ValueError):
        host = urlsplit(url).hostname or ""
        if host == "localhost" or ip_address(host).is_loopback:
            return host
    return ""
