"""The usage that an agent recorded."""

from typing import Annotated

import msgspec

from bench.simulator.replies import Json
from proxy.dialects.usage import read_usage
from proxy.usage import Billed

Counts = dict[str, Annotated[int, msgspec.Meta(ge=0, le=2_000_000_000)] | None]


def recorded_usage(dialect: str, usage: Json | None) -> Billed:
    """As the proxy reads it, but a count that is nonsense raises, so that the record is reported as damaged."""
    counts = {name: value for name, value in (usage or {}).items() if name.endswith("_tokens")}
    return read_usage(dialect, (usage or {}) | msgspec.convert(counts, Counts, strict=False))
