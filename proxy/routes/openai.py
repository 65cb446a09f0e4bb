"""OpenAI's API, the ChatGPT backend, and the gateways that imitate them."""

import re
from collections.abc import Mapping

from proxy.dialects.registry import DIALECTS
from proxy.dialects.responses import ResponsesCompaction
from proxy.routes.base import Route, under_v1, versioned, without_version

_CHATGPT = "https://chatgpt.com/backend-api/codex"
_ONE_RESPONSE = re.compile(r"/v1/responses/(?!compact|input_tokens)([^/]+)(?:/cancel)?/?")


class OpenAIRoute(Route):
    name = "openai"
    upstream = "https://api.openai.com"
    dialect = DIALECTS["chat"]
    paths = {each.path: each for each in (dialect, DIALECTS["responses"], ResponsesCompaction())}
    count_paths = {"/v1/responses/input_tokens": DIALECTS["responses"]}

    def path(self, rest: str) -> str:
        return under_v1(rest)

    def fetched_id(self, path: str) -> str:
        return found[1] if (found := _ONE_RESPONSE.fullmatch(path)) else ""

    def upstream_for(self, agent_base_url: str) -> str:
        return without_version(agent_base_url)

    def url(self, base_url: str, path: str, headers: Mapping[str, str]) -> str:
        # A ChatGPT login is not valid at the API's host.
        if base_url.removesuffix("/v1") == self.upstream and self.is_subscription(headers):
            base_url = _CHATGPT
        return versioned(base_url, path)

    def is_subscription(self, headers: Mapping[str, str]) -> bool:
        return "chatgpt-account-id" in headers

    def takes_pings(self, headers: Mapping[str, str]) -> bool:
        # The ChatGPT backend takes no output limit.
        return not self.is_subscription(headers)
