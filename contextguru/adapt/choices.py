"""What a local user chose, kept in the data directory. A flag, a variable or a --config file beats it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from contextguru.json_files import encoded, read_object, replace_file
from contextguru.options import ServerOptions
from proxy.config import Config
from proxy.errors import BadOption
from proxy.options import ProxyOptions
from proxy.yaml_loader import describe

Kind = Literal["cache", "tools", "compaction"]
Value = str | list[str]
"""A cache strategy's or a preset's name, or the names of the excluded tools."""


class Change(BaseModel):
    kind: Kind
    before: Value
    after: Value
    at: float
    is_revert: bool = False


class Estimate(BaseModel):
    saved_usd: float
    saved_pct: float


class Findings(BaseModel):
    """What a replay of the user's own newest sessions found."""

    sessions: int = 0
    results: dict[str, Estimate] = {}
    """By `PRESET` or `PRESET+STRATEGY`."""
    best: str | None = None


class Choices(BaseModel):
    preset: str | None = None
    cache_strategy: str | None = None
    findings: Findings | None = None
    changes: list[Change] = []


def remembered(data_dir: Path) -> Choices:
    path = _path(data_dir)
    try:
        return Choices.model_validate(read_object(path) if os.path.isfile(path) else {})  # noqa: PTH113
    except ValidationError as error:
        raise BadOption(f"{path}: {describe(error)}; delete the file to choose afresh") from None


def with_choices(config: Config, *, preset: str | None = None, strategy: str | None = None) -> Config:
    try:
        cache = config.cache.with_strategy(strategy) if strategy else config.cache
        return Config.model_validate(
            {name: getattr(config, name) for name in config.model_fields_set}
            | {"preset": preset or config.preset, "cache": cache}
        )
    except ValidationError as error:
        raise BadOption(describe(error).removeprefix("preset: ")) from None
    except ValueError as error:
        raise BadOption(str(error)) from None


def with_remembered(config: Config, options: ProxyOptions, server: ServerOptions) -> Config:
    if options.config:
        return config
    choices = remembered(options.data_dir)
    preset = None if options.preset else server.starting_preset or choices.preset
    strategy = None if options.cache_strategy else server.starting_cache_strategy or choices.cache_strategy
    return with_choices(config, preset=preset, strategy=strategy) if preset or strategy else config


@contextmanager
def remembering(data_dir: Path) -> Iterator[Choices]:
    """Yields the choices to be edited. Several proxies and commands share the file."""
    with FileLock(_path(data_dir).with_suffix(".lock")):
        choices = remembered(data_dir)
        yield choices
        replace_file(_path(data_dir), encoded(choices.model_dump(exclude_defaults=True)))


def _path(data_dir: Path) -> Path:
    return data_dir.expanduser() / "choices.json"
