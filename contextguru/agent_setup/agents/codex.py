"""Codex. Only its provider's address is changed, so its credential and its sessions stay its own."""

import json
import re
from collections.abc import Sequence

from contextguru.agent_setup.agents.base import Agent, Route
from contextguru.agent_setup.agents.codex_config import dotenv_network, managed_config, read_config, table
from contextguru.agent_setup.aws import SWITCHES
from contextguru.agent_setup.client import TOKEN_HEADER
from contextguru.agent_setup.installation import codex_hooks_file
from contextguru.agent_setup.network import NO_PROXY, company_proxy, is_intercepted, loopback_exemption
from proxy.cachemodel.compaction import agents_limit
from proxy.errors import BadOption

_BUILT_IN, _OURS = "openai", "context-guru"
_COMPACT_AT = "model_auto_compact_token_limit"
_AZURE = re.compile(
    r"(?:openai|cognitiveservices|aoai|services\.ai)\.azure\.|azure-api\.|azurefd\.|windows\.net/openai"
)
UNCOUNTED_WINDOW = (
    "Codex cannot name its window to the proxy here, so neither the figures nor a holdout include what earlier "
    "compaction saves."
)
_STAND_ALONE = (
    f"-c model_provider={_OURS} -c model_providers.{_OURS}.name=OpenAI "
    f"-c model_providers.{_OURS}.requires_openai_auth=true"
)


class CodexSetup(Agent):
    name = "codex"

    def __init__(self, arguments: Sequence[str], own_config: str | None = None) -> None:
        super().__init__(arguments)
        self._home = codex_hooks_file().parent
        *_, profile = ["", *self.values_of("-p", "--profile")]
        config = read_config(self._home, profile, self.values_of("-c", "--config"), own_config)
        self._provider = str(config.get("model_provider", _BUILT_IN))
        own = table(config, "model_providers", self._provider)
        self._is_ours = self._provider == _OURS and "base_url" not in own
        if self._is_ours:
            self._provider = _BUILT_IN
        self._gateway = str(
            config.get("openai_base_url", "") if self._provider == _BUILT_IN else own.get("base_url", "")
        )
        self._sends_a_token = TOKEN_HEADER in table(own, "env_http_headers")
        self._is_named_azure = str(own.get("name")).lower() == "azure"
        self.route = "azure" if self._is_named_azure or _AZURE.search(self._gateway.lower()) else "openai"
        self._own_compaction = next((key for key in (_COMPACT_AT, "model_context_window") if key in config), "")
        self.obstacle = ""
        managed = managed_config()
        if {"--oss", "--remote", "--cloud"} & {word.partition("=")[0] for word in self.own_arguments()}:
            self.obstacle = "Its flags choose a local model or another machine"
        elif self._provider != _BUILT_IN and (not own or "aws" in own or "." in self._provider):
            self.obstacle = f"The address of its model_provider {self._provider!r} cannot be changed"
        elif "base_url" in table(managed, "model_providers", self._provider) or (
            self._provider == _BUILT_IN and "openai_base_url" in managed
        ):
            self.obstacle = "Its managed_config.toml sets the provider's address"

    def gateways(self) -> dict[str, str]:
        return {} if self.obstacle else {self.route: self._gateway}

    def variables(self) -> dict[str, str]:
        own = {name: value for name, value in self.environ.items() if name not in SWITCHES}
        return own | dotenv_network(self._home, self.environ)

    def own_compaction(self) -> str:
        return self._own_compaction

    def point_at(self, route: Route) -> None:
        if self.obstacle:
            self.warnings.append(f"{self.obstacle}, so Codex will go round the proxy.")
            return
        self._exempt(route)
        settings = self.settings_for(route)
        for key, value in settings.items():
            self.add_last("-c", f"{key}={json.dumps(value)}")
        if "model_provider" in settings:
            self.warnings.append(f"To resume this session in plain Codex, add: {_STAND_ALONE}")
        self.sends_headers = "openai_base_url" not in settings
        if self.sends_headers:
            self.environ |= {_variable_for(header): value for header, value in route.headers.items()}
        elif route.window:
            self.warnings.append(UNCOUNTED_WINDOW)

    def settings_for(self, route: Route) -> dict[str, object]:
        """By dotted key."""
        settings: dict[str, object] = {_COMPACT_AT: agents_limit(self.name, route.window)} if route.window else {}
        url, provider = f"{route.url}/azure" if self.route == "azure" else route.openai, self._provider
        own: dict[str, object] = {"base_url": url}
        if provider == _BUILT_IN:
            if not (self._is_ours or TOKEN_HEADER in route.headers):
                return settings | {"openai_base_url": url}
            # The built-in provider takes no further headers, so a token needs this one, which logs in as that does.
            settings["model_provider"] = provider = _OURS
            own |= {"name": _OURS, "requires_openai_auth": "openai" not in route.server_keys}
        if self.route == "azure" and not self._is_named_azure:
            # Codex knows Azure by its host or by this name, and then words its requests for it.
            own["name"] = "Azure"
        # By way of variables, because `ps` shows arguments and a file keeps them.
        # An installation's token, which has another variable, is not for this route.
        headers = [*route.headers, *[TOKEN_HEADER] * self._sends_a_token]
        own |= {f"env_http_headers.{header}": _variable_for(header) for header in headers}
        return settings | {f"model_providers.{provider}.{key}": value for key, value in own.items()}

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


def _variable_for(header: str) -> str:
    return header.removeprefix("x-").replace("-", "_").upper()
