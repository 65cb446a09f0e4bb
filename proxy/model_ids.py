"""What a cloud's id for a Claude model says: which model, and where it runs."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

_BEDROCK = re.compile(r"(?P<prefix>(?:(?P<place>[a-z-]+)\.)?anthropic\.)(?P<model>claude-.+?)(?:-v\d+)?(?::\d+)?$")
_VERTEX = re.compile(r"^(?P<prefix>vertex/(?P<place>[^/]+)/)(?P<model>claude-.+?)(?:@default)?$")
_VERSION = re.compile(r"claude-(?:[a-z]+-)?(\d{1,2})(?:-(\d{1,2}))?(?!\d)")


class CloudModel(NamedTuple):
    cloud: Literal["bedrock", "vertex"]
    prefix: str
    place: str
    """`global`, a group of regions, a region, or nothing."""
    model: str
    """As Anthropic names it."""

    @property
    def version(self) -> tuple[int, int]:
        found = _VERSION.match(self.model)
        return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


@lru_cache(1024)
def cloud_model(name: str) -> CloudModel | None:
    name = name[-256:].strip().lower().removesuffix("[1m]")
    if found := _VERTEX.match(name):
        return CloudModel("vertex", **found.groupdict(""))
    found = _BEDROCK.match(name.rpartition("/")[2])
    return CloudModel("bedrock", **found.groupdict("")) if found else None


def in_same_place(model: str, beside: str) -> str:
    """A reply names an advisor or a fallback as Anthropic does, though it ran where the request's own model did."""
    place = cloud_model(beside)
    return place.prefix + model if place and model.startswith("claude-") else model
