"""Codex."""

import json
import tomllib
from collections.abc import Sequence
from pathlib import Path

from contextguru.agent_setup.agents.base import Agent, Route
from contextguru.agent_setup.client import TOKEN_HEADER
from contextguru.json_files import Json, read_bytes
from proxy.errors import BadOption


def _merged(weaker: Json, stronger: Json) -> Json:
    both = (key for key, value in stronger.items() if isinstance(value, dict) and isinstance(weaker.get(key), dict))
    return weaker | stronger | {key: _merged(weaker[key], stronger[key]) for key in both}


def _table(document: Json, *path: str) -> Json:
    for key in path:
        document = document[key] if isinstance(document.get(key), dict) else {}
    return document


def _read(path: Path) -> Json:
    try:
        return tomllib.loads((read_bytes(path) or b"").decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise BadOption(f"{path} is not valid TOML ({error}); it was left alone") from None


def _override(text: str) -> Json:
    """As in Codex, a value that is not TOML is a string."""
    key, _, value = text.partition("=")
    for written in (value, json.dumps(value)):
        try:
            return tomllib.loads(f"{key}={written}")
        except ValueError:
            continue
    return {}


class Codex(Agent):
    name = "codex"

    def __init__(self, arguments: Sequence[str]) -> None:
        super().__init__(arguments)
        self._home = Path(self.environ.get("CODEX_HOME") or "~/.codex").expanduser()
        config = _read(self._home / "config.toml")
        *_, profile = [config.get("profile"), *self.values_of("-p", "--profile")]
        if profile:
            config = _merged(config, _table(config, "profiles", profile) | _read(self._home / f"{profile}.config.toml"))
        for text in self.values_of("-c", "--config"):
            config = _merged(config, _override(text))
        self._provider = str(config.get("model_provider", "openai"))
        own = _table(config, "model_providers", self._provider).get("base_url")
        self._gateway = str(own or config.get("openai_base_url") or super().gateways()["openai"])
        if self._provider != "openai" and not (self._gateway or _table(config, "model_providers", self._provider)):
            # Its requests, and its key, would go to OpenAI.
            raise BadOption(
                f"{self._home / 'config.toml'}: model_provider is {self._provider!r}, but no [model_providers] table "
                "has that name; add one, or put the provider's address in OPENAI_BASE_URL"
            )

    def gateways(self) -> dict[str, str]:
        return {"openai": self._gateway}

    def point_at(self, route: Route) -> None:
        key_only = "OPENAI_API_KEY" in self.environ and not (self._home / "auth.json").exists()
        if self._provider == "openai" and not key_only and TOKEN_HEADER not in route.headers:
            # `codex resume` lists one provider's sessions, so the built-in one stays. It takes no further headers.
            self._set("openai_base_url", route.openai)
            return
        table = f"model_providers.{self._provider}"
        if self._provider == "openai":
            table = "model_providers.context-guru"
            self._set("model_provider", "context-guru")
            self._set(f"{table}.name", "context-guru")
            self._set(
                *((f"{table}.env_key", "OPENAI_API_KEY") if key_only else (f"{table}.requires_openai_auth", True))
            )
        self._set(f"{table}.base_url", route.openai)
        for header, value in route.headers.items():
            # By way of a variable, because `ps` shows arguments.
            variable = header.removeprefix("x-").replace("-", "_").upper()
            self.environ[variable] = value
            self._set(f"{table}.env_http_headers.{header}", variable)
        self.sends_headers = True

    def _set(self, key: str, value: object) -> None:
        self.add_last("-c", f"{key}={json.dumps(value)}")
