"""What the proxy must know of a provider, beyond the dialects that it speaks."""

import re
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Literal, NamedTuple
from urllib.parse import urlsplit

from proxy.dialects.base import Dialect
from proxy.dialects.spans import Json, Unparsable, loads
from proxy.errors import OverBudget, Refused

if TYPE_CHECKING:
    # Every command reads the routes, and httpx is slow to import.
    import httpx


class CannotSign(Refused):
    def __init__(self, why: str) -> None:
        super().__init__(403, "permission_error", f"context-guru cannot sign this request. {why}")


class Endpoint(NamedTuple):
    kind: Literal["generate", "count", "other"]
    dialect: Dialect
    in_path: Json
    """The members that the path gives in place of the body."""


class Route:
    name: str
    """Gives the prefix /NAME, `--NAME-upstream`, NAME_UPSTREAM, NAME_API_KEY and a hosted upstream's `dialect`."""
    upstream: str
    """The default base URL. If it is empty, `url` finds one for each request or raises `no_upstream`."""
    upstream_help = ""
    dialect: Dialect
    """Whose form our own errors take."""
    paths: Mapping[str, Dialect]
    """Patterns. A group `model` is the model id, and a group `stream` that matched asks for a stream."""
    count_paths: Mapping[str, Dialect] = {}
    """Where the provider counts a request's tokens."""
    key_header = "authorization"
    limits_prefix = ""
    """Starts the reply headers that tell how much of a subscription is used."""
    stream_type = "text/event-stream"
    least_output = 0
    """The lowest output limit that the provider is known to take."""

    def path(self, rest: str) -> str:
        """The provider's own path, from what follows our prefix."""
        return rest

    def endpoint(self, path: str) -> Endpoint:
        for pattern, dialect in {**self.paths, **self.count_paths}.items():
            if found := re.fullmatch(pattern, path.rstrip("/")):
                given = {name: name == "stream" or text for name, text in found.groupdict().items() if text}
                return Endpoint("generate" if pattern in self.paths else "count", dialect, given)
        return Endpoint("other", self.dialect, {})

    def fetched_id(self, path: str) -> str:
        """The id of the background response that this path fetches or cancels, or nothing."""
        return ""

    def upstream_for(self, agent_base_url: str) -> str:
        """The upstream that leads where an agent with this base URL would go."""
        return agent_base_url

    def url(self, base_url: str, path: str, headers: Mapping[str, str]) -> str:
        """`path` is quoted as it came. `headers` are the client's, or the credential that replaces its own."""
        return base_url + path

    def no_upstream(self) -> Refused:
        message = f"context-guru: /{self.name} leads nowhere. Start the proxy with --{self.name}-upstream."
        return Refused(400, "no_upstream", f"{message} {self.upstream_help}")

    def over_budget(self, why: str) -> OverBudget:
        """In a form that the provider's agents take as final, and not as a bad login.

        Claude Code answers a 400 by dropping one feature after another and asking again. Codex retries a 402.
        """
        if self.dialect.provider == "anthropic":
            return OverBudget(402, "billing_error", why)
        return OverBudget(400, "budget_exceeded", why)

    def understands(self, body: bytes) -> bool:
        """False for a body in a form that none of the dialects has, which then passes through."""
        return True

    def counted(self, body: bytes) -> bytes:
        """The request whose tokens this body asks to count."""
        return body

    def count_request(self, counted: bytes) -> bytes:
        return counted

    def model_name(self, url: str, model: str, replied: str) -> str | None:
        """The name to price and record, or None while it is unknown. `replied` is what a reply last named, if any."""
        return model

    def credentials(self, key: str, header: str | None = None) -> dict[str, str]:
        header = (header or self.key_header).lower()
        return {header: f"Bearer {key}" if header == "authorization" else key}

    def is_subscription(self, headers: Mapping[str, str]) -> bool:
        return False

    def takes_pings(self, headers: Mapping[str, str]) -> bool:
        return True

    def own_call(self, url: str, model: str, body: bytes) -> tuple[str, bytes]:
        """Where and how to send a ping or a component's question. `url` is the agent's; the reply must come whole."""
        return url, body

    def is_signed(self, headers: Mapping[str, str]) -> bool:
        """Whether `sign` would use this process's own cloud identity. It then has the whole body, and may block."""
        return False

    def unsigned(self, headers: list[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
        """The headers to forward, less those parts of the client's signature that `sign` makes anew."""
        return headers

    def own_identity(self, base_url: str, region: str | None) -> dict[str, str]:
        """Credentials that have `sign` use this process's own cloud identity. Raises `ValueError`."""
        raise ValueError(f"{self.name} takes a key or a token, not the service's cloud identity")

    def sign(self, request: "httpx.Request") -> "httpx.Request":
        """The last step before anything is sent. May raise `CannotSign`."""
        return request

    def unframe(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        """The provider's stream, as server-sent events."""
        return chunks

    def frame(self, events: bytes) -> bytes:
        """Whole server-sent events, as the client expects them."""
        return events

    def error(self, status: int, kind: str, message: str, **more: object) -> Json:
        return self.dialect.error(kind, message, **more)

    def error_in(self, response: "httpx.Response", content: bytes) -> Json | None:
        """The provider's own error, fit to end a stream with."""
        return document if "error" in (document := json_object(content)) else None


def json_object(content: bytes) -> Json:
    """Empty if it is anything else."""
    with suppress(Unparsable):
        if isinstance(document := loads(content), dict):
            return document
    return {}


def versioned(base_url: str, path: str) -> str:
    """A base URL's path holds the version, whatever it is called. A bare host gets /v1, and `host/.` nothing."""
    return base_url.removesuffix("/.") + path.removeprefix("/v1") if urlsplit(base_url).path else base_url + path


def without_version(agent_base_url: str) -> str:
    """An agent adds no /v1 to a bare host, so neither may we."""
    return re.sub(r"^(\w+://[^/?#]+)/*$", r"\1/.", agent_base_url.strip())


def under_v1(rest: str) -> str:
    """Whether the client's base URL had no /v1, or had it and the client added another."""
    return re.sub(r"^/*(?:v1(?:/+|$))*", "/v1/", rest)
