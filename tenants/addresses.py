"""Where a browser's request came from, and where it went."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from django.conf import settings
from django.http import HttpRequest


def parse_address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text.strip())
    except ValueError:
        return None
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address


def client_address(request: HttpRequest) -> str:
    """With --trusted-proxies it is already the peer. Else a proxy on this machine is believed, about its own peer."""
    peer = parse_address(request.META.get("REMOTE_ADDR", ""))
    if peer and peer.is_loopback and not settings.DEPLOYMENT.trusted_proxies:
        peer = parse_address(request.headers.get("x-forwarded-for", "").rpartition(",")[2]) or peer
    return str(peer or "")


def client_network(request: HttpRequest) -> str:
    """What limits count by. One IPv6 subscriber has a whole /64."""
    address = client_address(request)
    return str(ip_network((address.partition("%")[0], 64), strict=False)) if ":" in address else address


def base_url(request: HttpRequest) -> str:
    return settings.DEPLOYMENT.public_url or f"{request.scheme}://{request.get_host()}"
