"""A run on disk: a folder with one `rows-<arm>.json` for each arm, and perhaps a `summary.json`."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic_core import from_json, to_json

from proxy.errors import GuruError
from proxy.yaml_loader import describe

SUMMARY = "summary.json"
MAX_FILE_BYTES = 32 << 20
Content = TypeVar("Content")


class Unreadable(GuruError):
    """Its message names the file and the cause."""


# Python's own `json` writes NaN for the mean of nothing.
_NotANumberIsUnknown = BeforeValidator(lambda n: None if isinstance(n, float) and not math.isfinite(n) else n)
Amount = Annotated[Annotated[float, Field(ge=0, le=1e15)] | None, _NotANumberIsUnknown]
Count = Annotated[Annotated[int, Field(ge=0, le=10**15)] | None, _NotANumberIsUnknown]


def _was_raised(exception: object) -> bool:
    """A harness may give a flag, or the exception's text or record."""
    if isinstance(exception, str):
        return exception.strip().lower() not in ("", "false", "no", "0", "none", "null")
    return bool(exception)


class TaskRow(BaseModel):
    """One trial of one task."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    task: str = Field(min_length=1)
    reward: Annotated[Annotated[float, Field(ge=-1e15, le=1e15)] | None, _NotANumberIsUnknown] = None
    steps: Amount = None
    prompt_tokens: Count = None
    completion_tokens: Count = None
    cached_tokens: Count = None
    cache_read: Count = None
    cache_write: Count = None
    fresh_input: Count = None
    agent_cost: Amount = None
    norm_cost: Amount = None
    wall_s: Amount = None
    agent_wall_s: Amount = None
    exception: Annotated[bool, BeforeValidator(_was_raised)] = False


_ROWS, _SUMMARY = TypeAdapter(list[TaskRow]), TypeAdapter(dict[str, Any])


def rows_files(folder: Path) -> dict[str, Path]:
    """By arm."""
    return {path.stem.removeprefix("rows-"): path for path in sorted(folder.glob("rows-?*.json"))}


def find_runs(folder: Path) -> list[Path]:
    """The folder itself and its direct children, where they hold rows."""
    try:
        return [each for each in (folder, *sorted(folder.iterdir())) if rows_files(each)]
    except OSError as error:
        raise Unreadable(f"{folder}: {error.strerror}") from None


def read_rows(path: Path) -> list[TaskRow]:
    return _read(path, _ROWS)


def read_summary(folder: Path) -> dict[str, Any] | None:
    return _read(folder / SUMMARY, _SUMMARY) if (folder / SUMMARY).exists() else None


def _read(path: Path, shape: TypeAdapter[Content]) -> Content:
    try:
        if path.stat().st_size > MAX_FILE_BYTES or not path.is_file():
            raise Unreadable(f"{path}: not a file of at most {MAX_FILE_BYTES >> 20} MiB")
        data = path.read_bytes()
        return shape.validate_python(from_json(data.decode(json.detect_encoding(data))))
    except OSError as error:
        raise Unreadable(f"{path}: {error.strerror}") from None
    except ValidationError as error:
        raise Unreadable(f"{path}: {describe(error)}") from None
    except ValueError as error:
        raise Unreadable(f"{path}: not JSON: {error}") from None


def write_run(folder: Path, arms: Mapping[str, Sequence[TaskRow]], summary: Mapping[str, Any]) -> None:
    """Takes the place of any run that the folder held."""
    (folder / SUMMARY).write_bytes(to_json(summary, indent=2))
    for arm, rows in arms.items():
        (folder / f"rows-{arm}.json").write_bytes(to_json(rows, indent=2))
    for arm, path in rows_files(folder).items():
        if arm not in arms:
            path.unlink()
