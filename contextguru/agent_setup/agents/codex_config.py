"""Codex's configuration, as far as it decides where requests go. A project's own file has no say in that."""

import json
import re
import tomllib
from collections.abc import Iterable
from functools import reduce
from pathlib import Path

from contextguru.agent_setup.network import NETWORK_VARIABLES
from contextguru.json_files import Json, read_bytes
from proxy.errors import BadOption

SYSTEM_FOLDER = Path("/etc/codex")
_ASSIGNMENT = re.compile(r"""^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(?:"(.*?)"|'(.*?)'|(\S*))""", re.MULTILINE)


def read_config(home: Path, profile: str, overrides: Iterable[str], own: str | None = None) -> Json:
    """`own` stands in for the user's file."""
    users = _read(home / "config.toml") if own is None else parse_config(own.encode(), home / "config.toml")
    config = _merged(_read(SYSTEM_FOLDER / "config.toml"), users)
    if name := profile or config.get("profile"):
        # Before 0.134 a profile was a table.
        config = reduce(_merged, (table(config, "profiles", str(name)), _read(home / f"{name}.config.toml")), config)
    return reduce(_merged, (*map(_override, overrides), managed_config()), config)


def managed_config() -> Json:
    """It beats even -c."""
    return _read(SYSTEM_FOLDER / "managed_config.toml")


def dotenv_network(home: Path, environ: dict[str, str]) -> dict[str, str]:
    """Codex puts its `.env` over the variables that it was started with."""
    text = (read_bytes(home / ".env") or b"").decode("utf-8-sig", "replace")
    found: dict[str, str] = {}
    for name, quoted, literal, bare in _ASSIGNMENT.findall(text):
        found[name] = literal or re.sub(r"\$\{?(\w+)\}?", lambda at: (environ | found).get(at[1], ""), quoted or bare)
    return {name: value for name, value in found.items() if name in NETWORK_VARIABLES}


def table(document: Json, *path: str) -> Json:
    for key in path:
        document = document[key] if isinstance(document.get(key), dict) else {}
    return document


def _merged(weaker: Json, stronger: Json) -> Json:
    both = (key for key, value in stronger.items() if isinstance(value, dict) and isinstance(weaker.get(key), dict))
    return weaker | stronger | {key: _merged(weaker[key], stronger[key]) for key in both}


def _read(path: Path) -> Json:
    return parse_config(read_bytes(path) or b"", path)


def parse_config(content: bytes, path: Path) -> Json:
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise BadOption(f"{path} is not valid TOML ({error}); it was left alone") from None


def _override(text: str) -> Json:
    """As in Codex, a value that is not TOML is a string."""
    key, _, value = text.partition("=")
    for written in (value, json.dumps(value.strip().strip("\"'"))):
        try:
            return tomllib.loads(f"{key}={written}")
        except ValueError:
            continue
    return {}
