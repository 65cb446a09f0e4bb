"""What Claude Code's requests carried before their messages, which recent transcripts record."""

from collections import defaultdict

import msgspec

from bench.simulator.replies import Json

LISTINGS = ("skill_listing", "deferred_tools_delta", "mcp_instructions_delta", "instructions")
"""The attachments that declare something to the model."""


class Shape(msgspec.Struct):
    system: str | list[Json] = ""
    tools: list[Json] = []


class Preambles:
    """Each thread's, by its agent id. Requests that carried the same share one object."""

    def __init__(self) -> None:
        self._shapes: dict[str, Shape] = {}
        self._in_use: dict[str, str] = {}
        self._listings: defaultdict[str, list[Json]] = defaultdict(list)
        self._built: dict[tuple[str, str, int], Json] = {}

    def add(self, agent: str, record: Json) -> None:
        if record["type"] != "attachment":
            key = msgspec.convert(record.get("shapeHash") or "", str)
            if "shape" in record:
                self._shapes[key] = msgspec.convert(record["shape"], Shape)
            self._in_use[agent] = key
        elif record.get("attachment", {}).get("type") in LISTINGS:
            role = record.get("renderedRole") or "user"
            self._listings[agent] += [
                {"role": role, "content": each["content"]} for each in record.get("rendered") or ()
            ]

    def forget_listings(self, agent: str) -> None:
        self._listings.pop(agent, None)
        self._built.clear()

    def current(self, agent: str) -> Json | None:
        key, listings = self._in_use.get(agent, ""), self._listings[agent]
        if not (shape := self._shapes.get(key)):
            return None
        body = {"system": shape.system, "tools": shape.tools, "messages": list(listings)}
        return self._built.setdefault((agent, key, len(listings)), body)
