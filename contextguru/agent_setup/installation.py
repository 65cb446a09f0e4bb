"""A lasting set-up in one of Claude Code's settings files or in Codex's hooks, and all that is needed to undo it.

Its record and a backup lie beside the file, so that undoing needs neither a proxy nor the data directory.
"""

import copy
import hashlib
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from contextguru.agent_setup import secret_files
from contextguru.agent_setup.claude_settings import (
    BASE_URL,
    HEADERS,
    PING_HEADER,
    WINDOW,
    checked,
    local_files,
    user_file,
    window_line,
)
from contextguru.agent_setup.client import TOKEN_HEADER
from contextguru.agent_setup.clouds import DESTINATIONS, FOUNDRY_RESOURCE
from contextguru.agent_setup.network import NO_PROXY, loopback_exemption
from contextguru.agent_setup.stored_login import Login
from contextguru.json_files import Json, encoded, parse_object, read_bytes, read_object, replace_file
from contextguru.stored_names import current_variables
from proxy.errors import BadOption, GuruError

HOOK_EVENTS = ("SessionStart", "UserPromptSubmit", "SessionEnd")
"""The second brings back a proxy that crashed, or left for idleness, under an open session. The third ends pings."""
_CODEX_HOOKS = "hooks.json"
_OUR_COMMAND = " -m contextguru "


def _folder(settings: Path) -> Path:
    return settings.parent / "context-guru"


def record_of(settings: Path) -> Path:
    return _folder(settings) / f"{settings.stem}.install.json"


def backup_of(settings: Path) -> Path:
    return _folder(settings) / f"{settings.stem}.backup{settings.suffix}"


def codex_hooks_file() -> Path:
    return Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser().absolute() / _CODEX_HOOKS


def _digest(content: bytes | None) -> str:
    return hashlib.sha256(content or b"").hexdigest()


@dataclass(kw_only=True)
class Installation:
    settings: Path
    url: str
    upstream: str = ""
    """Where the agent went before, if that was not the provider."""
    gateways: dict[str, str] = field(default_factory=dict)
    """The same by route, for one that is not on Anthropic's."""
    fallbacks: dict[str, str] = field(default_factory=dict)
    """By cloud, Claude Code's base URL while the proxy cannot start."""
    variables: dict[str, str] = field(default_factory=dict)
    """The proxy's options. Empty if it is hosted."""
    env: dict[str, str] = field(default_factory=dict)
    compact_window: str = ""
    """As it was asked for. Empty follows the preset."""
    has_login: bool = False
    """It is given the token that `login` keeps."""
    hook: str = ""
    status_line: str = ""
    written: str = ""
    """A digest of the file as it was left."""
    made_folder: bool = False
    has_service: bool = False
    service_folders: list[str] = field(default_factory=list)
    """Those that were made for the service's file."""
    network: dict[str, str] = field(default_factory=dict)
    """The latest session's company proxy, certificates and AWS profile, which the service has no shell to ask for."""

    def __post_init__(self) -> None:
        self.variables = current_variables(self.variables)

    @classmethod
    def load(cls, settings: Path) -> Self | None:
        record = read_object(record_of(settings))
        try:
            return cls(settings=settings, **record) if record else None
        except TypeError:
            raise BadOption(f"{record_of(settings)} is damaged; delete it, and run `context-guru uninstall`") from None

    @property
    def is_codex(self) -> bool:
        return self.settings.name == _CODEX_HOOKS

    @property
    def arguments(self) -> str:
        """Those with which `install` and `uninstall` mean this one."""
        return " codex" if self.is_codex else " --global" * (self.settings == user_file())

    @property
    def upstreams(self) -> dict[str, str]:
        return self.gateways or {"anthropic": self.upstream}

    @property
    def routed(self) -> dict[str, str]:
        """The variables that send Claude Code to the proxy."""
        return {
            DESTINATIONS[name].variable: DESTINATIONS[name].at(self.url) for name in self.fallbacks or ["anthropic"]
        }

    @property
    def direct(self) -> dict[str, str]:
        """Those that send it round the proxy."""
        return {DESTINATIONS[name].variable: url for name, url in self.fallbacks.items()} or {BASE_URL: self.upstream}

    @property
    def is_suspended(self) -> bool:
        return not (self.is_codex or self.routed.items() <= self.env.items())

    def set_window(self, tokens: int) -> None:
        """In place of the one that it has. 0 takes that out."""
        before = window_line(self.env.pop(WINDOW))
        lines = [line for line in self.env.pop(HEADERS, "").splitlines() if line != before]
        lines += [window_line(tokens)] if tokens else []
        self.env |= ({HEADERS: "\n".join(lines)} if lines else {}) | ({WINDOW: str(tokens)} if tokens else {})

    def set_token(self, token: str) -> None:
        """In place of the one that it has. An empty one takes that out."""
        lines = [line for line in self.env.get(HEADERS, "").splitlines() if not line.startswith(TOKEN_HEADER)]
        self.env[HEADERS] = "\n".join([*lines, *[f"{TOKEN_HEADER}: {token}"] * bool(token)])

    def rewrite(self) -> None:
        """What the user has put in place of our entries since is theirs."""
        settings, written = checked(read_object(self.settings), self.settings), self.load(self.settings)
        if not is_ours(settings.get("statusLine")):
            self.status_line = ""
        for name in (*NO_PROXY, WINDOW):
            if written and name in written.env and settings.get("env", {}).get(name) != written.env[name]:
                self.env.pop(name, None)
        self.write()

    def write(self) -> None:
        """Takes the place of any earlier installation in the file."""
        earlier = self.load(self.settings)
        original = without_us(self.settings)
        content = encoded(self._added_to(checked(parse_object(original, self.settings), self.settings)))
        self.written = _digest(content)
        self.made_folder = earlier.made_folder if earlier else self.made_folder or not self.settings.parent.exists()
        # The backup may hold the user's own keys.
        replace_file(_folder(self.settings) / ".gitignore", b"*\n")
        if original is None:
            backup_of(self.settings).unlink(missing_ok=True)
        else:
            replace_file(backup_of(self.settings), original)
        self.write_record()
        try:
            if TOKEN_HEADER in self.env.get(HEADERS, ""):
                secret_files.protect(self.settings)
            replace_file(self.settings, content)
        except GuruError:
            if not earlier:
                uninstall(self.settings)
            raise

    def write_record(self) -> None:
        record = {name: value for name, value in asdict(self).items() if name != "settings"}
        replace_file(record_of(self.settings), encoded(record))

    def _added_to(self, settings: Json) -> Json:
        own_headers = settings.get("env", {}).get(HEADERS)
        if self.env:
            settings["env"] = settings.get("env", {}) | self.env
        if HEADERS in self.env and own_headers:
            settings["env"][HEADERS] = f"{own_headers}\n{self.env[HEADERS]}"
        for event in (HOOK_EVENTS[:2] if self.is_codex else HOOK_EVENTS) if self.hook else ():
            groups = settings.setdefault("hooks", {}).setdefault(event, [])
            if not isinstance(groups, list):
                raise BadOption(f'{self.settings}: "hooks.{event}" should be a list')
            groups.append({"hooks": [{"type": "command", "command": self.hook, "timeout": 150}]})
        if self.status_line:
            settings["statusLine"] = {"type": "command", "command": self.status_line, "refreshInterval": 1}
        return settings


def installations() -> list[Installation]:
    """Those that apply here, the strongest first and Codex's last."""
    return [found for path in (*local_files(), user_file(), codex_hooks_file()) if (found := Installation.load(path))]


def file_to_change(*, everywhere: bool) -> Path:
    """For a project, the file that has an installation already, or else the one that has the last word."""
    if everywhere:
        return user_file()
    return next((path for path in local_files() if record_of(path).parent.exists()), local_files()[0])


def without_us(path: Path) -> bytes | None:
    """The file as it would be had we never touched it, later edits kept. None if it would not exist."""
    content, installation = read_bytes(path), Installation.load(path)
    if content is None:
        return None
    backup = read_bytes(backup_of(path))
    if installation and installation.written == _digest(content):
        return backup
    settings, original = checked(parse_object(content, path), path), parse_object(backup, backup_of(path))
    restored = copy.deepcopy(settings)
    _restore_env(restored.get("env", {}), original.get("env", {}), installation.env if installation else None)
    _remove_hooks(restored.get("hooks", {}), original.get("hooks", {}))
    if is_ours(restored.get("statusLine")):
        _restore(restored, original, "statusLine")
    for key in ("env", "hooks"):
        if restored.get(key) == {} and restored[key] != settings[key] and key not in original:
            del restored[key]
    if restored == settings:
        return content
    return backup if restored == original else encoded(restored)


def uninstall(path: Path) -> bool:
    """Returns whether there was anything to undo."""
    installation, restored = Installation.load(path), without_us(path)
    if not installation and restored == read_bytes(path):
        return False
    try:
        secret_files.unprotect(path)
        if restored is None:
            path.resolve().unlink(missing_ok=True)
        elif restored != read_bytes(path):
            replace_file(path, restored)
        for own in (record_of(path), backup_of(path)):
            own.unlink(missing_ok=True)
    except OSError as error:
        raise GuruError(f"cannot remove {error.filename}: {error.strerror}") from None
    with suppress(OSError):
        if [each.name for each in _folder(path).iterdir()] == [".gitignore"]:
            (_folder(path) / ".gitignore").unlink()
            _folder(path).rmdir()
        if installation and installation.made_folder:
            path.parent.rmdir()
    return True


def _restore(now: Json, original: Json, key: str) -> None:
    if key in original:
        now[key] = original[key]
    else:
        del now[key]


def _restore_env(env: Json, original: Json, ours: dict[str, str] | None) -> None:
    if ours is None:
        # The record was deleted, but a dead URL must still go.
        url = env.get("CONTEXT_GURU_URL")
        ours = {"CONTEXT_GURU_URL": url, FOUNDRY_RESOURCE: "", HEADERS: PING_HEADER} if url else {}
        if url and (token := Login().token) and token in str(env.get(HEADERS)):
            env[HEADERS] = env[HEADERS].replace(f"\n{TOKEN_HEADER}: {token}", "")
        ours |= {each.variable: each.at(url) for each in DESTINATIONS.values() if url}
        ours |= loopback_exemption({name: str(value) for name, value in original.items()}, str(url))
        if url and (line := window_line(env.get(WINDOW))) in str(env.get(HEADERS)).split("\n"):
            ours |= {WINDOW: env[WINDOW], HEADERS: f"{PING_HEADER}\n{line}"}
    for name, value in ours.items():
        if env.get(name) == value:
            _restore(env, original, name)
        elif name == HEADERS and name in env:
            env[name] = "\n".join(line for line in str(env[name]).split("\n") if line not in value.split("\n"))


def _remove_hooks(hooks: Json, original: Json) -> None:
    for event in HOOK_EVENTS:
        groups = hooks.get(event)
        for group in list(groups) if isinstance(groups, list) else ():
            entries = group.get("hooks") if isinstance(group, dict) else None
            if isinstance(entries, list) and any(map(is_ours, entries)):
                group["hooks"] = [entry for entry in entries if not is_ours(entry)]
                hooks[event] = [each for each in hooks[event] if each is not group or group["hooks"]]
                if not hooks[event] and event not in original:
                    del hooks[event]


def is_ours(entry: object) -> bool:
    return isinstance(entry, dict) and _OUR_COMMAND in str(entry.get("command"))
