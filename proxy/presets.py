"""Named pipelines."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Preset:
    summary: str
    pipeline: tuple[str, ...]
    settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


DEFAULT_PRESET = "off"
PRESETS = {"off": Preset("Changes nothing; only measures.", ())}
