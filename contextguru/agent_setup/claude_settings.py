"""Claude Code's settings files, and which of them has the last word on a variable."""

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from contextguru.json_files import Json, read_object
from proxy.errors import BadOption

BASE_URL, HEADERS, TOOL_SEARCH = "ANTHROPIC_BASE_URL", "ANTHROPIC_CUSTOM_HEADERS", "ENABLE_TOOL_SEARCH"
PING_HEADER = "x-context-guru-ping: 1"
SHELL = "the environment"
SIDE_EFFECTS = (
    "Behind any custom base URL, Claude Code has no Remote Control, and may need [1m] after the model's name "
    "for the 1M window."
)
_OTHER_CLOUDS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")
_MANAGED_FOLDERS = {"darwin": "/Library/Application Support/ClaudeCode", "win32": "C:/Program Files/ClaudeCode"}
MANAGED_FILE = Path(_MANAGED_FOLDERS.get(sys.platform, "/etc/claude-code"), "managed-settings.json")


def project_file() -> Path:
    return Path(os.environ.get("CLAUDE_PROJECT_DIR") or Path.cwd(), ".claude", "settings.local.json")


def user_file() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser().absolute() / "settings.json"


def settings_files() -> list[Path]:
    """The strongest first."""
    return list(dict.fromkeys([MANAGED_FILE, project_file(), project_file().with_name("settings.json"), user_file()]))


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

    def __init__(self, files: Iterable[Path]) -> None:
        self.documents: dict[str, Json] = {}
        self.faults: list[str] = []
        for path in files:
            try:
                self.documents[str(path)] = checked(read_object(path), path)
            except BadOption as error:
                self.faults.append(str(error))

    def variable(self, name: str) -> Setting:
        for source, settings in (*self.documents.items(), (SHELL, {"env": os.environ})):
            if settings.get("env", {}).get(name) is not None:
                return Setting(str(settings["env"][name]), source)
        return Setting()

    def other_cloud(self) -> str:
        """The switch, if any, that makes Claude Code ignore the base URL."""
        return next((name for name in _OTHER_CLOUDS if self.variable(name).value.lower() in ("1", "true", "yes")), "")

    def loses_tool_search(self) -> bool:
        """Whether a custom base URL would turn it off. A gateway of the user's own may not take it."""
        gateway = self.variable(BASE_URL).value
        return not self.variable(TOOL_SEARCH).value and (not gateway or gateway.startswith("https://api.anthropic.com"))


def side_effects(layers: Layers) -> list[str]:
    notes = [SIDE_EFFECTS]
    if not layers.loses_tool_search() and not layers.variable(TOOL_SEARCH).value:
        notes.append(
            f"Tool search is left as it was. If your gateway passes tool_reference blocks on, {TOOL_SEARCH}=true "
            "keeps unused tools' schemas out of every request."
        )
    return notes
