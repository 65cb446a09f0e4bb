"""Claude Code's settings files, and which of them has the last word on a variable."""

import os
import sys
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from contextguru.agent_setup import aws, clouds
from contextguru.agent_setup.client import TOKEN_HEADER
from contextguru.agent_setup.network import NO_PROXY, is_intercepted
from contextguru.json_files import Json, parse_object, read_bytes
from proxy.cachemodel.compaction import WINDOW_HEADER
from proxy.errors import BadOption

BASE_URL, HEADERS, TOOL_SEARCH = "ANTHROPIC_BASE_URL", "ANTHROPIC_CUSTOM_HEADERS", "ENABLE_TOOL_SEARCH"
PING_HEADER = "x-context-guru-ping: 1"
WINDOW = "CLAUDE_CODE_AUTO_COMPACT_WINDOW"
SHELL = "the environment"
SIDE_EFFECTS = (
    "Behind any custom base URL, Claude Code has no Remote Control, and may need [1m] after the model's name "
    "for the 1M window."
)
_COMPACTION_VARIABLES = ("DISABLE_AUTO_COMPACT", "DISABLE_COMPACT", "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE")
_MANAGED_FOLDERS = {"darwin": "/Library/Application Support/ClaudeCode", "win32": "C:/Program Files/ClaudeCode"}
MANAGED_FOLDER = Path(_MANAGED_FOLDERS.get(sys.platform, "/etc/claude-code"))
SOURCES = ("local", "project", "user")
"""As --setting-sources names them, the strongest first."""


def window_line(tokens: object) -> str:
    return f"{WINDOW_HEADER}: {tokens}"


def _project() -> Path:
    return Path(os.environ.get("CLAUDE_PROJECT_DIR") or Path.cwd())


def _repository(folder: Path) -> Path:
    """The main checkout, also from a linked work tree. A repository in the home folder does not count."""
    root = next((each for each in (folder, *folder.parents) if os.path.lexists(each / ".git")), folder)
    with suppress(OSError, ValueError):
        own = root / (root / ".git").read_text().removeprefix("gitdir:").strip()
        common = (own / (own / "commondir").read_text().strip()).resolve()
        root = common.parent if common.name == ".git" else common
    return folder if root.resolve() == Path.home().resolve() else root


def local_files() -> list[Path]:
    """The repository's beats the folder's own."""
    folders = dict.fromkeys([_repository(_project()), _project()])
    return [folder / ".claude" / "settings.local.json" for folder in folders]


def user_file() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser().absolute() / "settings.json"


def server_settings_file() -> Path:
    """Claude Code's copy of what its organisation's server last sent."""
    return user_file().with_name("remote-settings.json")


def _state_file() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~").expanduser().absolute() / ".claude.json"


def managed_files() -> list[Path]:
    """The strongest first. They beat every flag."""
    parts = sorted(MANAGED_FOLDER.glob("managed-settings.d/[!.]*.json"), reverse=True)
    return [server_settings_file(), *parts, MANAGED_FOLDER / "managed-settings.json"]


def settings_files(sources: Container[str] = SOURCES) -> list[Path]:
    """The strongest first."""
    files = {"local": local_files(), "project": [_project() / ".claude" / "settings.json"], "user": [user_file()]}
    chosen = (path for source in SOURCES if source in sources for path in files[source])
    return list(dict.fromkeys([*managed_files(), *chosen, _state_file()]))


def checked(settings: Json, name: object) -> Json:
    for key in ("env", "hooks"):
        if not isinstance(settings.get(key, {}), dict):
            raise BadOption(f'{name}: "{key}" should be an object')
    return settings


@dataclass(frozen=True)
class Setting:
    value: str = ""
    source: str = ""


class Layers:
    """Any settings file beats an exported variable."""

    def __init__(self, files: Iterable[Path], read: Callable[[Path], bytes | None] = read_bytes) -> None:
        self.documents: dict[str, Json] = {}
        self.faults: list[str] = []
        for path in files:
            try:
                self.documents[str(path)] = checked(parse_object(read(path), path), path)
            except BadOption as error:
                # Those two are Claude Code's own, and nothing for the user to mend.
                if path not in (_state_file(), server_settings_file()):
                    self.faults.append(str(error))

    def variable(self, name: str) -> Setting:
        for source, settings in (*self.documents.items(), (SHELL, {"env": os.environ})):
            if settings.get("env", {}).get(name) is not None:
                return Setting(str(settings["env"][name]), source)
        return Setting()

    def environ(self) -> dict[str, str]:
        """The variables that Claude Code ends up with."""
        names = {*os.environ, *(name for settings in self.documents.values() for name in settings.get("env", {}))}
        return {name: self.variable(name).value for name in names}

    def is_managed(self, name: str) -> bool:
        return Path(self.variable(name).source) in managed_files()

    def refuse_a_managed_interception(self, ours: dict[str, str], url: str) -> None:
        """A NO_PROXY in managed settings beats the one that we set."""
        managed = [name for name in NO_PROXY if self.is_managed(name)]
        if is_intercepted(self.environ() | {name: ours[name] for name in ours.keys() - managed}, url):
            raise BadOption(
                "Claude Code would send its key to your company's proxy in clear text; "
                f"have 127.0.0.1 added to {managed[0]} in {self.variable(managed[0]).source}"
            )

    def goes_to_anthropic(self) -> bool:
        gateway = self.variable(BASE_URL).value
        return not self.uses_a_cloud() and (not gateway or f"{gateway}/".startswith("https://api.anthropic.com/"))

    def may_use_a_subscription(self) -> bool:
        """Judged by what is not set: the login itself is never read."""
        has_key = any(self.variable(name).value for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"))
        has_helper = any("apiKeyHelper" in settings for settings in self.documents.values())
        return not (has_key or has_helper or self.uses_a_cloud())

    def uses_a_cloud(self) -> bool:
        return bool(clouds.clouds_in(self.environ()) or clouds.unserved_switch(self.environ()))

    def obstacle(self) -> str:
        """Why Claude Code cannot be sent to a proxy, if that is so."""
        environ = self.environ()
        if switch := clouds.unserved_switch(environ):
            return f"{switch} chooses a service that the proxy has no route for"
        exporter = next((name for name, settings in self.documents.items() if settings.get("awsCredentialExport")), "")
        if exporter and aws.signs(environ):
            return (
                f"awsCredentialExport in {exporter} gives credentials that the proxy cannot sign with "
                "(a credential_process in your AWS profile would do)"
            )
        return ""

    def managed_address(self, url: str) -> str:
        """Says which managed file keeps Claude Code from the proxy at `url`, if one does."""
        wanted = clouds.pointed_at(url, self.environ())
        beaten = (name for name in wanted if self.is_managed(name) and self.variable(name).value != wanted[name])
        return next((f"{self.variable(name).source} sets {name}" for name in beaten), "")

    def refuse_managed_headers(self) -> None:
        """For a proxy that needs a token."""
        if self.is_managed(HEADERS) and f"{TOKEN_HEADER}:" not in self.variable(HEADERS).value.lower():
            raise BadOption(
                f"{self.variable(HEADERS).source} sets {HEADERS}, so Claude Code cannot send your token; "
                "ask your administrator to take it out"
            )

    def without_own_key(self, server_keys: Container[str]) -> dict[str, str]:
        """What lets Claude Code start with no credential, on the routes for which the service has its own."""
        used = (each.route for each in clouds.clouds_in(self.environ()) if each.route in server_keys)
        variables = {f"CLAUDE_CODE_SKIP_{route.upper()}_AUTH": "1" for route in used}
        if "anthropic" in server_keys and self.may_use_a_subscription():
            variables["ANTHROPIC_AUTH_TOKEN"] = "the-service-has-the-key"
        return variables

    def has_our_window(self) -> bool:
        """One that we set is named in the headers too."""
        return window_line(self.variable(WINDOW).value) in self.variable(HEADERS).value.splitlines()

    def own_compaction(self) -> str:
        """The setting, if any, with which the user has chosen when Claude Code compacts."""
        for name in (*(() if self.has_our_window() else (WINDOW,)), *_COMPACTION_VARIABLES):
            if (setting := self.variable(name)).value.lower() not in ("", "0", "false"):
                return f"{name} in {setting.source}"
        for name, is_default in (("autoCompactEnabled", True), ("autoCompactWindow", "auto")):
            source = next((source for source, settings in self.documents.items() if name in settings), None)
            if source and self.documents[source][name] not in (is_default, None):
                return f"{name} in {source}"
        return ""

    def loses_tool_search(self) -> bool:
        """Whether a custom base URL would turn it off. A gateway of the user's own may not take it."""
        return not self.variable(TOOL_SEARCH).value and self.goes_to_anthropic()


def side_effects(layers: Layers) -> list[str]:
    if layers.uses_a_cloud():
        return []
    notes = [SIDE_EFFECTS]
    if not layers.loses_tool_search() and not layers.variable(TOOL_SEARCH).value:
        notes.append(
            f"Tool search is left as it was. If your gateway passes tool_reference blocks on, {TOOL_SEARCH}=true "
            "keeps unused tools' schemas out of every request."
        )
    return notes
