"""Codex. Only its provider's address is changed, so its credential and its sessions stay its own."""

import json
from collections.abc import Sequence
from pathlib import Path

from contextguru.agent_setup.agents.base import Agent, Route
from contextguru.agent_setup.agents.codex_config import dotenv_network, managed_config, read_config, table
from contextguru.agent_setup.client import TOKEN_HEADER
from contextguru.agent_setup.network import NO_PROXY, company_proxy, is_intercepted, loopback_exemption
from proxy.cachemodel.compaction import agents_limit
from proxy.errors import BadOption

_BUILT_IN, _OURS = "openai", "context-guru"
_COMPACT_AT = "model_auto_compact_token_limit"
_STAND_ALONE = (
    f"-c model_provider={_OURS} -c model_providers.{_OURS}.name=OpenAI "
    f"-c model_providers.{_OURS}.requires_openai_auth=true"
)


class CodexSetup(Agent):
    name = "codex"

    def __init__(self, arguments: Sequence[str]) -> None:
        super().__init__(arguments)
        self._home = Path(self.environ.get("CODEX_HOME") or "~/.codex").expanduser()
        *_, profile = ["", *self.values_of("-p", "--profile")]
        config = read_config(self._home, profile, self.values_of("-c", "--config"))
        self._provider = str(config.get("model_provider", _BUILT_IN))
        own = table(config, "model_providers", self._provider)
        self._is_ours = self._provider == _OURS and "base_url" not in own
        if self._is_ours:
            self._provider = _BUILT_IN
        self._gateway = str(
            config.get("openai_base_url", "") if self._provider == _BUILT_IN else own.get("base_url", "")
        )
        self._own_compaction = next((key for key in (_COMPACT_AT, "model_context_window") if key in config), "")
        self._obstacle = ""
        managed = managed_config()
        if {"--oss", "--remote", "--cloud"} & {word.partition("=")[0] for word in self.own_arguments()}:
            self._obstacle = "Its flags choose a local model or another machine"
        elif self._provider != _BUILT_IN and (not own or "aws" in own or "." in self._provider):
            self._obstacle = f"The address of its model_provider {self._provider!r} cannot be changed"
        elif "base_url" in table(managed, "model_providers", self._provider) or (
            self._provider == _BUILT_IN and "openai_base_url" in managed
        ):
            self._obstacle = "Its managed_config.toml sets the provider's address"

    def gateways(self) -> dict[str, str]:
        return {} if self._obstacle else {"openai": self._gateway}

    def variables(self) -> dict[str, str]:
        return self.environ | dotenv_network(self._home, self.environ)

    def own_compaction(self) -> str:
        return self._own_compaction

    def point_at(self, route: Route) -> None:
        if self._obstacle:
            self.warnings.append(f"{self._obstacle}, so Codex will go round the proxy.")
            return
        self._exempt(route)
        if route.window:
            self._set(_COMPACT_AT, agents_limit(self.name, route.window))
        if self._provider != _BUILT_IN:
            self._point_provider(self._provider, route)
        elif self._is_ours or TOKEN_HEADER in route.headers:
            # The built-in provider takes no further headers, so a token needs this one, which logs in as that does.
            self._set("model_provider", _OURS)
            self._set(f"model_providers.{_OURS}.name", _OURS)
            self._set(f"model_providers.{_OURS}.requires_openai_auth", True)
            self._point_provider(_OURS, route)
            self.warnings.append(f"To resume this session in plain Codex, add: {_STAND_ALONE}")
        else:
            self._set("openai_base_url", route.openai)
            if route.window:
                self.warnings.append(
                    "Codex's built-in provider cannot name its window to the proxy, so neither the figures nor a "
                    "holdout include what earlier compaction saves."
                )

    def _exempt(self, route: Route) -> None:
        exemption = self.exemption(route)
        if exemption.get("NO_PROXY") == "*":
            # Codex does not match an IP address with *. The commands that it runs mostly read the lower-case one.
            exemption["NO_PROXY"] = f"*,{loopback_exemption({}, route.url)['NO_PROXY']}"
        self.environ |= exemption
        in_force = self.variables()
        read_by_codex = "" if in_force.get("NO_PROXY") == "*" else in_force.get("NO_PROXY", "")
        if is_intercepted(in_force | dict.fromkeys(NO_PROXY, read_by_codex), route.url):
            raise BadOption(
                f"Codex would send its key to {company_proxy(in_force)} in clear text; "
                f"add 127.0.0.1 to NO_PROXY in {self._home / '.env'}"
            )

    def _point_provider(self, name: str, route: Route) -> None:
        self._set(f"model_providers.{name}.base_url", route.openai)
        for header, value in route.headers.items():
            # By way of a variable, because `ps` shows arguments.
            variable = header.removeprefix("x-").replace("-", "_").upper()
            self.environ[variable] = value
            self._set(f"model_providers.{name}.env_http_headers.{header}", variable)
        self.sends_headers = True

    def _set(self, key: str, value: object) -> None:
        self.add_last("-c", f"{key}={json.dumps(value)}")
