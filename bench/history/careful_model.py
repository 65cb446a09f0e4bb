"""A model that gives its recorded reply, but never edits a file from memory.

If the reply quotes lines that the proxy has taken out of its view, it first asks for them back. A replay pays
for recoveries by the same rule.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from bench.simulator.apis.anthropic import listed
from bench.simulator.clients import Client
from bench.simulator.exchange import Request
from bench.simulator.ratecard import card
from bench.simulator.replies import Call, Json, Native, Part, Thinking

EXPAND_TOOL = "context_guru_expand"
MARKER = re.compile(r"<<cg:([\w-]+)>>")
QUOTING_FIELDS = ("old_string", "oldString", "old_str")
SHORTEST_QUOTE = 20
"""A shorter line, such as `return None`, is no evidence of having read the file."""
ATTEMPTS = 2


def _quotes(value: Any, field: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _quotes(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from _quotes(inner, field)
    elif isinstance(value, str) and field in QUOTING_FIELDS:
        yield from value.splitlines()
    elif isinstance(value, str) and "*** Begin Patch" in value:
        yield from (line[1:] for line in value.splitlines() if line.startswith(("-", " ")))


def quoted_lines(arguments: list[Any]) -> set[str]:
    """The lines of files that calls with these arguments repeat."""
    return {line for line in map(str.strip, _quotes(arguments)) if len(line) >= SHORTEST_QUOTE}


class CarefulModel:
    """The script for one turn."""

    def __init__(self, client: Client, reply: list[Json]) -> None:
        self.recoveries = 0
        self._client, self._reply = client, reply
        self._quoted = quoted_lines([call.input for call in client.calls(reply)])

    def __call__(self, request: Request) -> list[Part]:
        holders = self._holders_of_hidden_lines(request)
        if holders and self.recoveries < ATTEMPTS and f'"{EXPAND_TOOL}"'.encode() in request.content:
            shown = self._client.results(request.body.get("messages") or request.body["input"])
            if markers := sorted({marker for call in holders for marker in MARKER.findall(shown.get(call, ""))}):
                self.recoveries += 1
                thought = [Thinking("I need those lines again.")] if card(self._client.model).bound else []
                return [*thought, *(Call(EXPAND_TOOL, {"id": marker}) for marker in markers)]
        if self._client.dialect == "anthropic":
            content = [message["content"] for message in self._reply]
            return [Native(block) for blocks in content for block in listed(blocks)]
        return [Native(message) for message in self._reply]

    def _holders_of_hidden_lines(self, request: Request) -> set[str]:
        """For each quoted line that the request lacks, the newest call whose result had it."""
        hidden = [line for line in self._quoted if not _holds(request.content, line)]
        results = list(self._client.results(self._client.messages).items()) if hidden else []
        return {next((call for call, text in reversed(results) if line in text), "") for line in hidden} - {""}


def _holds(body: bytes, line: str) -> bool:
    spellings = (json.dumps(line, ensure_ascii=escaped)[1:-1] for escaped in (False, True))
    return any(spelling.encode(errors="replace") in body for spelling in spellings)
