"""The user's service manager keeps an installation's proxy running, for sessions that run no hook."""

import hashlib
import json
import os
import plistlib
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from contextguru.agent_setup.command_lines import THIS_PROGRAM
from contextguru.json_files import replace_file
from proxy.errors import GuruError


def _succeeds(*command: str) -> bool:
    try:
        return not subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, check=False
        ).returncode
    except (OSError, subprocess.TimeoutExpired):
        return False


class UserService(ABC):
    """Runs `context-guru hook --watch` for one settings file, from each login on."""

    def __init__(self, settings: Path) -> None:
        self.name = f"context-guru-{hashlib.sha256(os.fsencode(settings)).hexdigest()[:12]}"
        self._command = [*THIS_PROGRAM, "hook", "--watch", str(settings)]

    @property
    @abstractmethod
    def file(self) -> Path: ...

    @abstractmethod
    def has_manager(self) -> bool: ...

    @abstractmethod
    def _definition(self) -> bytes: ...

    @abstractmethod
    def _start(self) -> bool: ...

    @abstractmethod
    def _stop(self) -> None: ...

    def missing_folders(self) -> list[str]:
        """Those that `add` would make."""
        return [str(folder) for folder in self.file.parents if not folder.exists()]

    def add(self) -> bool:
        """Returns whether the manager took it. If not, nothing is left behind."""
        folders = self.missing_folders()
        with suppress(GuruError):
            replace_file(self.file, self._definition())
            if self._start():
                return True
        self.remove(folders)
        return False

    def remove(self, made_folders: Iterable[str]) -> None:
        if self.file.exists():
            self._stop()
            try:
                self.file.unlink()
            except OSError as error:
                raise GuruError(f"cannot remove {self.file}: {error.strerror}") from None
        for folder in sorted(made_folders, key=len, reverse=True):
            with suppress(OSError):
                Path(folder).rmdir()


class SystemdUnit(UserService):
    @property
    def file(self) -> Path:
        config = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser()
        return config / "systemd" / "user" / f"{self.name}.service"

    def has_manager(self) -> bool:
        return self._systemctl("show-environment")

    def missing_folders(self) -> list[str]:
        links = self.file.with_name("default.target.wants")
        return super().missing_folders() + ([] if links.exists() else [str(links)])

    def _definition(self) -> bytes:
        words = " ".join(json.dumps(word, ensure_ascii=False) for word in self._command)
        lines = (
            "[Unit]",
            "Description=Keeps context-guru running for a coding agent",
            "[Service]",
            f"ExecStart={words.replace('%', '%%').replace('$', '$$')}",
            "Restart=on-failure",
            "RestartSec=10",
            # Other installations may be using the proxy that it started.
            "KillMode=process",
            "[Install]",
            "WantedBy=default.target",
        )
        return os.fsencode("\n".join(lines) + "\n")

    def _start(self) -> bool:
        unit = self.file.name
        return self._systemctl("daemon-reload") and self._systemctl("enable", unit) and self._systemctl("restart", unit)

    def _stop(self) -> None:
        self._systemctl("disable", "--now", self.file.name)

    def _systemctl(self, *arguments: str) -> bool:
        return _succeeds("systemctl", "--user", *arguments)


class LaunchdAgent(UserService):
    @property
    def file(self) -> Path:
        return Path.home() / "Library" / "LaunchAgents" / f"{self.name}.plist"

    @property
    def _domain(self) -> str:
        return f"gui/{os.getuid()}"

    def has_manager(self) -> bool:
        return _succeeds("launchctl", "print", self._domain)

    def _definition(self) -> bytes:
        return plistlib.dumps(
            {
                "Label": self.name,
                "ProgramArguments": self._command,
                "RunAtLoad": True,
                "KeepAlive": {"SuccessfulExit": False},
                "AbandonProcessGroup": True,
            }
        )

    def _start(self) -> bool:
        self._stop()
        return _succeeds("launchctl", "bootstrap", self._domain, str(self.file))

    def _stop(self) -> None:
        _succeeds("launchctl", "bootout", f"{self._domain}/{self.name}")


def service_for(settings: Path) -> UserService:
    return LaunchdAgent(settings) if sys.platform == "darwin" else SystemdUnit(settings)
