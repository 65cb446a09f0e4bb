"""Writes docs/options.md and reasons.md from the declarations in the code: `uv run python -m scripts.options_page`."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from contextguru.cli.flags import describe_option, written_default
from contextguru.options import GROUPS, flag_of, variable_of
from proxy.accounting.reasons import ACCOUNTING, CACHE_OUTCOMES, PROMPT_CHANGES, UNCHANGED
from proxy.cachemodel.config import STRATEGIES
from proxy.components.base import Component
from proxy.components.gates import COMMON_GATES
from proxy.config import Config
from proxy.keepalive.state import WHY_NOT_HELD
from proxy.levers.registry import components
from proxy.options import Options
from proxy.presets import PRESETS

PAGE = Path(__file__).parents[1] / "docs/options.md"
INTRODUCTION = """# Options

<!-- Written by scripts/options_page.py. Edit the declarations in the code, and run it again. -->

Look up a [preset](#presets), a [cache strategy](#cache-strategies), a [flag or variable](#flags-and-variables), a
[key of the YAML file](#yaml-keys) or a [component](#components). [Configuration](configuration.md) shows how to set
them. An empty default is off, zero or unset."""
REASONS_PAGE = PAGE.with_name("reasons.md")
REASONS_INTRODUCTION = """# Reasons

<!-- Written by scripts/options_page.py. Edit the declarations in the code, and run it again. -->

Look up a name from the API, an export or /metrics. The dashboard shows the sentences, and links each to its requests.
So does `/api/requests` with `reason=found_nothing`, `cache=ttl_expiry` or `gate=format:not_json_shaped`."""


def table(heading: str, rows: Iterable[Iterable[str]]) -> str:
    lines = [heading, " | ".join("---" for _ in heading.split("|"))]
    lines += [" | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in row) for row in rows]
    return "\n".join(f"| {line} |" for line in lines)


def code(*names: str | None) -> str:
    return ", ".join(f"`{name}`" for name in names if name)


def settings(values: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from settings(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}: {json.dumps(value)}"


def keys(defaults: BaseModel, prefix: str = "") -> Iterator[tuple[str, str, str]]:
    values = defaults.model_dump(mode="json")
    for name in type(defaults).model_fields:
        if isinstance(block := getattr(defaults, name), BaseModel):
            yield from keys(block, f"{prefix}{name}.")
        else:
            yield (
                code(prefix + name),
                "" if values[name] is None else code(json.dumps(values[name])),
                describe_option(type(defaults), name),
            )


def flags(model: type[Options]) -> Iterator[tuple[str, str, str, str]]:
    for name, field in model.model_fields.items():
        # A default that is computed, such as a folder, differs between machines.
        default = "" if field.default_factory else written_default(field)
        yield code(flag_of(model, name)), code(variable_of(model, name)), code(default), describe_option(model, name)


def component(kind: type[Component]) -> Iterator[str]:
    yield f"### `{kind.name}`"
    yield kind.describe()
    if kind.loses:
        yield f"May lose: {kind.loses[0].lower()}{kind.loses[1:].removesuffix('.')}."
    if kind.model_fields:
        yield table("Option | Default | Meaning", keys(kind()))


def paragraphs() -> Iterator[str]:
    yield INTRODUCTION
    yield "## Presets"
    yield table(
        "Preset | Does | Runs | Sets",
        ((code(name), it.summary, code(*it.pipeline), code(*settings(it.settings))) for name, it in PRESETS.items()),
    )
    yield "## Cache strategies"
    yield table(
        "Strategy | Does | Sets under `cache:`",
        ((code(name), it.summary, code(*settings(it.settings))) for name, it in STRATEGIES.items()),
    )
    yield "## Flags and variables"
    for title, model in GROUPS.items():
        yield f"### {title.capitalize()}"
        yield table("Flag | Variable | Default | Meaning", flags(model))
    yield "## YAML keys"
    yield table("Key | Default | Meaning", keys(Config()))
    yield "## Components"
    yield "A component's options go under `components:` and its name."
    for _, kind in sorted(components().items()):
        yield from component(kind)


def page() -> str:
    return "\n\n".join(paragraphs()) + "\n"


def sentences(heading: str, by_name: Iterable[tuple[str, str]]) -> str:
    return table(heading, ((code(name), sentence) for name, sentence in by_name))


def states(heading: str, by_name: Mapping[Any, tuple[str, str]]) -> str:
    return table(f"{heading} | On the page | Means", ((code(name), *words) for name, words in by_name.items()))


def reasons_page() -> str:
    stored = {name: words for name, words in UNCHANGED.items() if name != "observed"}
    parts = [
        REASONS_INTRODUCTION,
        "## Why a request was not made smaller",
        states("`reason`", stored),
        "## Why the cache missed",
        states("`cache_miss_reason`", CACHE_OUTCOMES),
        sentences("`cache_miss_detail` | Means", PROMPT_CHANGES.items()),
        "## Why a thread cannot be pinged",
        sentences("`ping_reason` | Means", WHY_NOT_HELD.items()),
        "## Whether the cost is known",
        states("`token_accounting`", ACCOUNTING),
        "## Why a step left something alone",
        "Any step may report these gates. Below them are each step's own, with the events that it counts.",
        sentences("Gate | Means", COMMON_GATES.items()),
    ]
    for name, kind in components().items():
        if gates := kind.all_gates():
            parts += [f"### `{name}`", sentences("Gate | Means", gates.items())]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    REASONS_PAGE.write_text(reasons_page(), encoding="utf-8")
    PAGE.write_text(page(), encoding="utf-8")
