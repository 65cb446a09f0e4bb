"""Small files that must never be left half written, and users' JSON."""

from __future__ import annotations

import json
import os
import stat

from proxy.errors import BadOption, GuruError

# The status line imports this module, and has no time for `typing` or `pathlib`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path
    from typing import Any

Json = dict[str, "Any"]
LARGEST_FILE = 8 << 20


def read_bytes(path: Path) -> bytes | None:
    """None if there is no such file."""
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise BadOption(f"{path}: {error.strerror}") from None
    if len(content) > LARGEST_FILE:
        raise BadOption(f"{path}: larger than {LARGEST_FILE >> 20} MiB")
    return content


def parse_object(content: bytes | str | None, name: object) -> Json:
    try:
        document = json.loads(content or "{}")
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            return {}
        raise BadOption(f"{name} is not valid JSON (line {error.lineno}, column {error.colno}: {error.msg})") from None
    except (ValueError, RecursionError) as error:
        raise BadOption(f"{name} is not valid JSON ({error})") from None
    if not isinstance(document, dict):
        raise BadOption(f"{name} should hold a JSON object")
    return document


def read_object(path: Path) -> Json:
    return parse_object(read_bytes(path), path)


def encoded(document: Json) -> bytes:
    # Half a surrogate pair comes out as the JSON escape that it came in as.
    return (json.dumps(document, indent=2, ensure_ascii=False) + "\n").encode(errors="backslashreplace")


def replace_file(path: Path, content: bytes) -> None:
    """Keeps a link and the permissions. A new file is its owner's alone."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.touch(0o600)
            draft.write_bytes(content)
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise GuruError(f"cannot write {path}: {error.strerror}") from None
