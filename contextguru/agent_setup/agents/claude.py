"""Claude Code."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from contextguru.agent_setup import clouds
from contextguru.agent_setup.agents.base import Agent, Route
from contextguru.agent_setup.claude_settings import (
    HEADERS,
    SHELL,
    SOURCES,
    TOOL_SEARCH,
    WINDOW,
    Layers,
    checked,
    managed_files,
    settings_files,
    side_effects,
)
from contextguru.agent_setup.client import TOKEN_HEADER
from contextguru.agent_setup.server_settings import ask_before_switching_off
from contextguru.json_files import Json, encoded, parse_object, read_object, replace_file
from proxy.errors import BadOption

_FLAG = "--settings"


class ClaudeCodeSetup(Agent):
    name = "claude"
    sends_headers = True

    def __init__(self, arguments: Sequence[str]) -> None:
        super().__init__(arguments)
        *_, sources = [",".join(SOURCES), *self.values_of("--setting-sources")]
        self._layers = layers = Layers(settings_files(sources.replace(",", " ").split()))
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._flag_settings = self._given_settings()
        managed = {str(path): layers.documents.get(str(path), {}) for path in managed_files()}
        layers.documents = managed | {_FLAG: self._flag_settings} | layers.documents
        self.warnings += [f"{fault}; it was left alone, and any gateway in it is not used." for fault in layers.faults]

    def gateways(self) -> dict[str, str]:
        return clouds.gateways(self.variables())

    def variables(self) -> dict[str, str]:
        return self._layers.environ()

    def ask_for_consent(self) -> None:
        ask_before_switching_off(self._layers)

    def own_compaction(self) -> str:
        return "--autocompact" if self.values_of("--autocompact") else self._layers.own_compaction()

    def may_use_a_subscription(self) -> bool:
        return self._layers.may_use_a_subscription() and {"-p", "--print"}.isdisjoint(self.own_arguments())

    def notes(self) -> list[str]:
        return side_effects(self._layers)

    def point_at(self, route: Route) -> None:
        if obstacle := self._layers.obstacle() or self._layers.managed_address(route.url):
            self.warnings.append(f"{obstacle}, so Claude Code will go round the proxy.")
            return
        if TOKEN_HEADER in route.headers:
            self._layers.refuse_managed_headers()
        ours = clouds.pointed_at(route.url, self.variables()) | self._layers.without_own_key(route.server_keys)
        ours[HEADERS] = route.header_lines(self._layers.variable(HEADERS).value)
        ours["CONTEXT_GURU_URL"] = route.url
        if self._layers.loses_tool_search():
            ours[TOOL_SEARCH] = "true"
        if route.window or self._layers.has_our_window():
            # An empty one undoes that of an installation.
            ours[WINDOW] = str(route.window or "")
        ours |= self.exemption(route)
        self._layers.refuse_a_managed_interception(ours, route.url)
        self.environ |= ours
        # Headers from the shell may hold a key, and need no file.
        if beaten := {name: ours[name] for name in ours if self._layers.variable(name).source not in ("", SHELL)}:
            # Only this flag beats a settings file. It gets a private file, since the headers may hold a token.
            self._scratch = tempfile.TemporaryDirectory(prefix="context-guru-", ignore_cleanup_errors=True)
            path = Path(self._scratch.name, "settings.json")
            replace_file(path, encoded(self._flag_settings | {"env": self._flag_settings.get("env", {}) | beaten}))
            if self.values_of(_FLAG):
                self.add_last(_FLAG, str(path))
            else:
                self.arguments[:0] = _FLAG, str(path)

    def close(self) -> None:
        if self._scratch:
            self._scratch.cleanup()

    def _given_settings(self) -> Json:
        *_, given = ["{}", *self.values_of(_FLAG)]
        if given.lstrip().startswith("{"):
            return checked(parse_object(given, _FLAG), _FLAG)
        if not Path(given).exists():
            raise BadOption(f"{_FLAG}: there is no file {given}")
        return checked(read_object(Path(given)), given)
