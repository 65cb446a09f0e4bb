"""Named pipelines."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Preset:
    summary: str
    pipeline: tuple[str, ...]
    settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    spares_bound_threads: bool = False
    """It edits no thread that would lose its thinking if it went on without the proxy."""
    compacts_earlier: bool = False
    """`run` and `install` give Claude Code a smaller window."""


_LOSSLESS = ("format", "textclean", "searchfold")
_NOISE = ("format", "dedup", "toon", "cmdfilter", "searchfold", "textclean", "extract")
_CODING = (*_LOSSLESS, "dedup", "failed_run", "cmdfilter")

DEFAULT_PRESET = "conservative"
PRESETS = {
    "off": Preset("Changes nothing; only measures.", ()),
    "safe": Preset("Writes the same content in fewer tokens.", _LOSSLESS),
    "conservative": Preset(
        "Only edits that decode back exactly, and none on a thread whose thinking is bound to its history.",
        ("format", "toon", "searchfold"),
        spares_bound_threads=True,
    ),
    "economy": Preset(
        "The smallest bill. It changes what the model reads, file reads included, and has the agent compact earlier.",
        (*_NOISE, "collapse", "reread", "gutter", "sweep"),
        {
            "extract": {"min_tokens": 400},
            "cmdfilter": {"min_saved_tokens": 120},
            "collapse": {"head_lines": 15, "tail_lines": 15, "window_tokens": 500},
        },
        compacts_earlier=True,
    ),
    "codesafe": Preset(
        "For coding agents: cuts very long output and old failed runs. Calls no model.",
        (*_CODING, "extract", "collapse", "linecap", "cachesplit"),
        {"collapse": {"max_tokens": 3000}},
    ),
    "codesmart": Preset(
        "For coding agents: the cheap model trims large output, when that pays.",
        (*_CODING, "extract_llm", "extract", "linecap", "cachesplit"),
        {
            "extract": {"min_tokens": 400},
            "extract_llm": {"min_tokens": 3000, "llm_max_per_request": 4, "model": {"source": "config"}},
        },
    ),
    "general": Preset(
        "For any agent: keeps only the newest outputs whole, and has a model trim large ones.",
        (*_CODING, "mask", "extract", "extract_llm", "collapse", "linecap", "cachesplit"),
    ),
    "cache": Preset("Shrinks nothing; lets sessions share the cached part of the system prompt.", ("cachesplit",)),
    "summarize": Preset("A model summarises the middle of a conversation that nears its window.", ("summarize",)),
    "agentdiet": Preset(
        "The cheap model shortens the results of earlier steps, when that pays.",
        ("format", "agentdiet", "cachesplit"),
        {"agentdiet": {"model": {"source": "config"}}},
    ),
}
