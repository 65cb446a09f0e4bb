"""What the proxy must know of a provider, beyond the dialects that it speaks."""

import re
from collections.abc import AsyncIterator, Mapping
from typing import Literal, NamedTuple

import httpx

from proxy.dialects.base import Dialect
from proxy.dialects.spans import Json


class Endpoint(NamedTuple):
    kind: Literal["generate", "count", "other"]
    dialect: Dialect
    in_path: Json
    """The members that the path gives in place of the body."""


class Route:
    name: str
    """Gives the prefix /NAME, `--NAME-upstream`, NAME_UPSTREAM, NAME_API_KEY and a hosted upstream's `dialect`."""
    upstream: str
    """The default base URL."""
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
        """`headers` are the client's, or none if another credential takes the place of its own."""
        return base_url + path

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

    def sign(self, request: httpx.Request) -> httpx.Request:
        """The last step before anything is sent."""
        return request

    def unframe(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        """The provider's stream, as server-sent events."""
        return chunks

    def frame(self, events: bytes) -> bytes:
        """Whole server-sent events, as the client expects them."""
        return events

    def error(self, kind: str, message: str, **more: object) -> Json:
        return self.dialect.error(kind, message, **more)


def under_v1(rest: str) -> str:
    """Whether the client's base URL had no /v1, or had it and the client added another."""
    return re.sub(r"^/*(?:v1(?:/+|$))*", "/v1/", rest)
