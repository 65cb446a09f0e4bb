"""What a local user chose, kept in the data directory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from filelock import FileLock
from pydantic import AfterValidator, BaseModel, ValidationError

from contextguru.json_files import encoded, read_object, replace_file
from contextguru.options import ServerOptions
from contextguru.stored_names import current_strategy
from dashboard.adapt.store import Change, Findings
from proxy.choices import ServerChoices, resolve
from proxy.config import Config
from proxy.errors import BadOption
from proxy.options import ProxyOptions
from proxy.yaml_loader import describe, read_yaml


class Choices(BaseModel):
    preset: str | None = None
    cache_strategy: Annotated[str, AfterValidator(current_strategy)] | None = None
    subscription_pings: bool | None = None
    """None until the user has said yes or no."""
    compact_window: int | None = None
    """0 is off, and None leaves it to the preset."""
    findings: Findings | None = None
    changes: list[Change] = []


def remembered(data_dir: Path) -> Choices:
    path = _path(data_dir)
    try:
        return Choices.model_validate(read_object(path) if os.path.isfile(path) else {})  # noqa: PTH113
    except ValidationError as error:
        raise BadOption(f"{path}: {describe(error)}; delete the file to choose afresh") from None


def choices_at_start(flags: ProxyOptions, server: ServerOptions) -> ServerChoices:
    """Reads the files, and refuses a name that is unknown."""
    kept = Choices() if flags.config else remembered(flags.data_dir)
    choices = ServerChoices(
        flags=flags,
        file=read_yaml(Config, flags.config) if flags.config else None,
        preset=server.starting_preset or kept.preset,
        strategy=server.starting_cache_strategy or kept.cache_strategy,
        subscription_pings=bool(kept.subscription_pings),
        default_strategy=server.default_cache_strategy,
    )
    try:
        resolve(choices)
    except ValidationError as error:
        source = "--preset (PRESET): " if flags.preset else ""
        raise BadOption(source + describe(error).removeprefix("preset: ")) from None
    except ValueError as error:
        raise BadOption(f"--cache-strategy (CACHE_STRATEGY): {error}" if flags.cache_strategy else str(error)) from None
    return choices


@contextmanager
def remembering(data_dir: Path) -> Iterator[Choices]:
    """Yields the choices to be edited. Several proxies and commands share the file."""
    with FileLock(_path(data_dir).with_suffix(".lock")):
        choices = remembered(data_dir)
        yield choices
        replace_file(_path(data_dir), encoded(choices.model_dump(exclude_defaults=True)))


def _path(data_dir: Path) -> Path:
    return data_dir.expanduser() / "choices.json"
