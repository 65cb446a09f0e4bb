"""Named pipelines."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Preset:
    summary: str
    pipeline: tuple[str, ...]
    settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


_LOSSLESS = ("format", "textclean", "searchfold")

DEFAULT_PRESET = "safe"
PRESETS = {
    "off": Preset("Changes nothing; only measures.", ()),
    "safe": Preset("Writes the same content in fewer tokens.", _LOSSLESS),
    "codesafe": Preset(
        "Also cuts the middle from very long output. Calls no model.",
        (*_LOSSLESS, "collapse"),
        {"collapse": {"max_tokens": 3000}},
    ),
}
