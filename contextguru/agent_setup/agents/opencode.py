"""opencode."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from contextguru.agent_setup.agents.base import Agent, Route
from contextguru.json_files import Json, parse_object, read_bytes

_INLINE = "OPENCODE_CONFIG_CONTENT"
_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_TRAILING_COMMA = re.compile(r'("(?:\\.|[^"\\])*")|,(?=\s*[}\]])')


def _parse(text: str, name: object) -> Json:
    """Its files may hold comments and trailing commas."""
    return parse_object(_TRAILING_COMMA.sub(r"\1", _COMMENT.sub(r"\1", text)), name)


class Opencode(Agent):
    name = "opencode"
    sends_headers = True

    def __init__(self, arguments: Sequence[str]) -> None:
        super().__init__(arguments)
        self._inline = _parse(self.environ.get(_INLINE, ""), _INLINE)
        files = (_parse((read_bytes(path) or b"").decode("utf-8-sig", "replace"), path) for path in self._files())
        self._configs = [self._inline, *files]
        self._providers = {"anthropic": "anthropic", "openai": "openai"}
        *_, model = [self._setting("model"), *self.values_of("-m", "--model")]
        if self._base_url(own := model.partition("/")[0]) and own not in self._providers:
            self._providers["anthropic" if "anthropic" in self._setting("provider", own, "npm") else "openai"] = own

    def gateways(self) -> dict[str, str]:
        exported = super().gateways()
        own = {dialect: self._base_url(name) or exported[dialect] for dialect, name in self._providers.items()}
        # It adds no /v1 to its Anthropic base URL, whereas an upstream is given one unless it ends in /.
        url = own["anthropic"].rstrip("/")
        lacks_version = self._base_url(self._providers["anthropic"]) and not url.endswith("/v1")
        return own | {"anthropic": f"{url}/." if lacks_version else url.removesuffix("/v1")}

    def point_at(self, route: Route) -> None:
        urls = {"anthropic": f"{route.anthropic}/v1", "openai": route.openai}
        for dialect, name in self._providers.items():
            options = self._inline.setdefault("provider", {}).setdefault(name, {}).setdefault("options", {})
            options |= {"baseURL": urls[dialect], "headers": options.get("headers", {}) | dict(route.headers)}
        self.environ |= {_INLINE: json.dumps(self._inline)} | self.exemption(route)

    def _files(self) -> list[Path]:
        """The strongest first."""
        home = Path(self.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser() / "opencode"
        above = [Path.cwd(), *Path.cwd().parents]
        root = next((index for index, folder in enumerate(above) if (folder / ".git").exists()), len(above))
        project = [*(folder / ".opencode" for folder in above[: root + 1]), *above[: root + 1]]
        names = ("opencode.jsonc", "opencode.json")
        named = [Path(path)] if (path := self.environ.get("OPENCODE_CONFIG")) else []
        return [*(folder / name for folder in project for name in names), *named, *(home / name for name in names)]

    def _base_url(self, provider: str) -> str:
        return self._setting("provider", provider, "options", "baseURL")

    def _setting(self, *path: str) -> str:
        for config in self._configs:
            value: object = config
            for key in path:
                value = value.get(key) if isinstance(value, dict) else None
            if isinstance(value, str):
                return re.sub(r"\{env:(\w+)\}", lambda found: self.environ.get(found[1], ""), value)
        return ""
