"""Anthropic's API, and the gateways that imitate it."""

from collections.abc import Mapping

from proxy.dialects.registry import DIALECTS
from proxy.routes.base import Route, under_v1, versioned


class AnthropicRoute(Route):
    name = "anthropic"
    upstream = "https://api.anthropic.com"
    dialect = DIALECTS["anthropic"]
    paths = {"/v1/messages": dialect}
    count_paths = {"/v1/messages/count_tokens": dialect}
    key_header = "x-api-key"
    limits_prefix = "anthropic-ratelimit-unified-"

    def path(self, rest: str) -> str:
        path = under_v1(rest)
        return path.removeprefix("/v1") if path.startswith("/v1/api/") else path

    def url(self, base_url: str, path: str, headers: Mapping[str, str]) -> str:
        return versioned(base_url, path) if base_url.endswith("/.") else base_url.removesuffix("/v1") + path

    def is_subscription(self, headers: Mapping[str, str]) -> bool:
        return headers.get("authorization", "").startswith("Bearer sk-ant-oat")
