"""Finds an account's token, and a provider's key, in a request's headers."""

import re
from collections.abc import Mapping

from proxy.routes.registry import KEY_HEADERS

TOKEN_START = "cg_live_"
TOKEN_HEADER = "x-context-guru-token"
_SCHEME = re.compile(r"^bearer(?:\s+|$)", re.IGNORECASE)


def _bare(value: str) -> str:
    return _SCHEME.sub("", value.strip())


def offered_token(headers: Mapping[str, str]) -> str:
    if token := _bare(headers.get(TOKEN_HEADER, "")):
        return token
    return next((_bare(value) for name in KEY_HEADERS if TOKEN_START in (value := headers.get(name, ""))), "")


def provider_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Those that hold a provider's key. Whatever looks like one of our tokens, even a mistyped one, is none."""
    return {name: value for name in KEY_HEADERS if _bare(value := headers.get(name, "")) and TOKEN_START not in value}


def provider_keys(headers: Mapping[str, str]) -> list[str]:
    return [_bare(value) for value in provider_headers(headers).values()]
