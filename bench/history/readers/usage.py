"""The usage that an agent recorded, in any of the three vendors' forms."""

from typing import Annotated

import msgspec

from bench.simulator.replies import Json
from proxy.usage import Usage

Count = Annotated[int, msgspec.Meta(ge=0, le=2_000_000_000)] | None
SERVICE = ("speed", "service_tier", "inference_geo")


def _count(source: Json | None, name: str) -> int:
    count: int | None = msgspec.convert((source or {}).get(name), Count, strict=False)
    return count or 0


def anthropic_usage(recorded: Json) -> Usage:
    written = _count(recorded, "cache_creation_input_tokens")
    return Usage(
        fresh_input=_count(recorded, "input_tokens"),
        cache_read=_count(recorded, "cache_read_input_tokens"),
        cache_write=written,
        cache_write_1h=min(written, _count(recorded.get("cache_creation"), "ephemeral_1h_input_tokens")),
        output_tokens=_count(recorded, "output_tokens"),
    )


def openai_usage(recorded: Json) -> Usage:
    """OpenAI counts cached tokens inside the input."""
    details = recorded.get("prompt_tokens_details") or recorded.get("input_tokens_details")
    prompt = _count(recorded, "prompt_tokens") or _count(recorded, "input_tokens")
    read = min(prompt, _count(details, "cached_tokens") or _count(recorded, "cached_input_tokens"))
    written = min(prompt - read, _count(details, "cache_write_tokens") or _count(recorded, "cache_write_input_tokens"))
    output = _count(recorded, "completion_tokens") or _count(recorded, "output_tokens")
    return Usage(prompt - read - written, read, written, output_tokens=output)


def service(recorded: Json | None) -> dict[str, str]:
    return {name: value for name in SERVICE if isinstance(value := (recorded or {}).get(name), str)}
