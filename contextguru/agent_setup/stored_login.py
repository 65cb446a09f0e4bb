"""What `context-guru login` keeps. The status line reads it, and has no time for `pathlib` or `dataclasses`."""

# ruff: noqa: PTH118, PTH111, PTH123
import os

from contextguru.json_files import encoded, parse_object, replace_file
from proxy.errors import BadOption


def login_file() -> str:
    return os.path.join(
        os.path.expanduser(os.environ.get("XDG_CONFIG_HOME") or "~/.config"), "context-guru", "login.json"
    )


class Login:
    """It has no URL or token while the user is logged out."""

    def __init__(self) -> None:
        try:
            with open(login_file(), "rb") as file:
                stored = parse_object(file.read(), login_file())
        except (FileNotFoundError, NotADirectoryError):
            stored = {}
        except (OSError, BadOption):
            raise BadOption(f"{login_file()} cannot be read; delete it, and log in again") from None
        self.url: str = stored.get("url", "")
        self.token: str = stored.get("token", "")
        self.expires_at: int = stored.get("expires_at", 0)
        """In epoch milliseconds. 0 is never."""
        self.installations: list[str] = stored.get("installations", [])
        """The settings files that were given the token, and that get the next one."""

    def save(self) -> None:
        from pathlib import Path

        from proxy.private_files import make_private

        make_private(path := Path(login_file()))
        replace_file(path, encoded(vars(self)))
