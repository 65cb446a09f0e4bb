"""Claude in Microsoft Foundry, and Azure OpenAI. A request names a deployment, which may be called anything."""

import re
from collections.abc import Mapping
from urllib.parse import quote, urlsplit

from proxy.dialects.registry import DIALECTS
from proxy.routes.anthropic import AnthropicRoute
from proxy.routes.base import Route, without_version
from proxy.routes.openai import OpenAIRoute

_CLAUDE = re.compile(r"claude-[a-z]+-\d{1,2}(?:-\d{1,2})?(?:-\d{8})?")
_START = r"(?:/openai)?(?:/v1|/deployments/(?P<model>[^/]+))?"


class Foundry(AnthropicRoute):
    name = "foundry"
    upstream = ""
    upstream_help = "Write it as https://RESOURCE.services.ai.azure.com/anthropic."
    least_output = 1

    def url(self, base_url: str, path: str, headers: Mapping[str, str]) -> str:
        if not base_url:
            raise self.no_upstream()
        return super().url(base_url, path, headers)

    def model_name(self, url: str, model: str, replied: str) -> str | None:
        return next((f"foundry/{name}" for name in (replied, model) if _CLAUDE.fullmatch(name)), None)


class Azure(Route):
    name = "azure"
    upstream = ""
    upstream_help = "Write it as https://RESOURCE.openai.azure.com/openai/v1."
    dialect = DIALECTS["chat"]
    paths = {_START + path.removeprefix("/v1"): dialect for path, dialect in OpenAIRoute.paths.items()}
    count_paths = {_START + path.removeprefix("/v1"): dialect for path, dialect in OpenAIRoute.count_paths.items()}
    key_header = "api-key"

    def fetched_id(self, path: str) -> str:
        return OpenAIRoute().fetched_id(re.sub(f"^{_START}", "/v1", path))

    def upstream_for(self, agent_base_url: str) -> str:
        return without_version(agent_base_url)

    def url(self, base_url: str, path: str, headers: Mapping[str, str]) -> str:
        """The SDK's endpoint stops before /openai, and Codex's base URL after it or after /v1. Any two may meet."""
        if not base_url:
            raise self.no_upstream()
        if path.startswith("/openai/"):
            return re.sub(r"(?<!/)/(?:\.|openai(?:/v1|/deployments/[^/]+)?)$", "", base_url) + path
        base_url = base_url.removesuffix("/.") if urlsplit(base_url).path else f"{base_url}/openai/v1"
        return (base_url.removesuffix("/v1") if path.startswith(("/v1/", "/deployments/")) else base_url) + path

    def model_name(self, url: str, model: str, replied: str) -> str | None:
        return f"azure/{replied or model}"

    def own_call(self, url: str, model: str, body: bytes) -> tuple[str, bytes]:
        return re.sub(r"(?<=/deployments/)[^/]+", quote(model, safe=""), url), body
