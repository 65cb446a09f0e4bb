"""Changes one value in a TOML text, and no other byte, so that the change can be undone exactly.

Each place that looks right is tried, and the parser says which one is.
"""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress

from contextguru.json_files import Json

MARK = "  # added by context-guru"
_VALUE = re.compile(r'''=[ \t]*("""(?s:.*?)"""|\'\'\'(?s:.*?)\'\'\'|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|[\w+-]+)''')
_TOP = re.compile(r"\ufeff?(?:#:schema.*\n)?")
_HEADER = re.compile(r"^\ufeff?[ \t]*\[.*\n", re.MULTILINE)
_ADDED = re.compile(rf"(?:^|(?<=\ufeff))[^\n\ufeff]*{MARK}\r?\n", re.MULTILINE)
_TRIAL = '"context-guru looks for this value"'


def literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def value_at(text: str, key: str) -> object:
    """None if the dotted key has none, or the text is no TOML."""
    with suppress(ValueError, LookupError, TypeError):
        found: Json = tomllib.loads(text.removeprefix("\ufeff"))
        for part in key.split("."):
            found = found[part]
        return found
    return None


def literal_at(text: str, key: str) -> str | None:
    """The value as it is written."""
    return found[1] if (found := _find(text, key)) else None


def with_literal(text: str, key: str, written: str) -> str | None:
    """None if no line can add the key, as when it belongs to an inline table."""
    if found := _find(text, key):
        return text[: found.start(1)] + written + text[found.end(1) :]
    return next((each for each in _additions(text, key, written) if value_at(each, key) is not None), None)


def without_added(text: str, key: str | None = None) -> str:
    """Less the line that `with_literal` added for that key, or less all such lines."""
    if key is None:
        return _ADDED.sub("", text)
    if not (found := _find(text, key)):
        return text
    start = max(text.rfind("\n", 0, found.start()) + 1, int(text.startswith("\ufeff")))
    end = text.find("\n", found.end()) + 1 or len(text)
    # Another program may have dropped the mark, but a line with more on it is not ours alone.
    return text if set(text[start:end].partition("#")[0]) & set("{},") else text[:start] + text[end:]


def _find(text: str, key: str) -> re.Match[str] | None:
    if value_at(text, key) is None:
        return None
    places = filter(None, (_VALUE.match(text, sign.start()) for sign in re.finditer("=", text)))
    name = key.rpartition(".")[2]
    for found in (each for each in places if text.endswith(name, 0, len(text[: each.start()].rstrip(" \t\"'")))):
        if value_at(text[: found.start(1)] + _TRIAL + text[found.end(1) :], key) == json.loads(_TRIAL):
            return found
    return None


def _additions(text: str, key: str, written: str) -> Iterator[str]:
    parts = [part if re.fullmatch(r"[A-Za-z0-9_-]+", part) else literal(part) for part in key.split(".")]
    ending = "\r\n" if "\r\n" in text else "\n"
    places = [
        (header.end(), parts[depth:]) for depth in range(len(parts) - 1, 0, -1) for header in _HEADER.finditer(text)
    ]
    for at, path in (*places, (top.end() if (top := _TOP.match(text)) else 0, parts)):
        yield f"{text[:at]}{'.'.join(path)} = {written}{MARK}{ending}{text[at:]}"
