"""Speaks Anthropic Messages as Claude Code does."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from bench.simulator.apis.anthropic import listed
from bench.simulator.clients.base import Client, plain_text, require
from bench.simulator.ratecard import card
from bench.simulator.replies import Call, Json

IDENTITY = "You are a coding agent that works in a terminal."


def blocks_of(messages: Sequence[Json], kind: str) -> list[Json]:
    return [block for message in messages for block in listed(message["content"]) if block["type"] == kind]


def whole_block(events: list[Json]) -> Json:
    start, *deltas, stop = events
    require((start["type"], stop["type"]) == ("content_block_start", "content_block_stop"), "a block is not whole")
    block: Json = start["content_block"]
    arguments = ""
    for delta in (event["delta"] for event in deltas):
        arguments += delta.get("partial_json", "")
        for key in delta.keys() & {"text", "thinking", "signature"}:
            block[key] += delta[key]
    return block | {"input": json.loads(arguments)} if arguments else block


class ClaudeCode(Client):
    dialect = "anthropic"
    provider = "anthropic"

    @staticmethod
    def declare(name: str, description: str, schema: Json) -> Json:
        return {"name": name, "description": description, "input_schema": schema}

    def headers(self) -> dict[str, str]:
        return {
            "content-type": "application/json",
            "user-agent": "claude-cli/2.1.358 (external, cli)",
            "anthropic-version": "2023-06-01",
            "x-api-key": self.key,
            "x-claude-code-session-id": self.session,
        } | ({"x-claude-code-agent-id": self.subagent} if self.subagent else {})

    def body(self) -> Json:
        mark: Json = {}
        messages = self.messages
        if self.cache_ttl:
            mark = {"cache_control": {"type": "ephemeral"} | ({"ttl": "1h"} if self.cache_ttl == "1h" else {})}
            # Only the marked message is made a list: on the next turn a string goes back to being a string.
            *blocks, last = listed(messages[-1]["content"])
            messages = [*messages[:-1], messages[-1] | {"content": [*blocks, last | mark]}]
        billing = f"x-anthropic-billing-header: cc_version=2.1.358; cch={(self.subagent or self.session)[:5]};"
        system = [{"type": "text", "text": text} | mark for text in (IDENTITY, self.system) if text]
        return {
            "model": self.model,
            "messages": messages,
            "system": [{"type": "text", "text": billing}, *system],
            **({"tools": self.tools} if self.tools else {}),
            "metadata": {"user_id": json.dumps({"device_id": "simulated", "session_id": self.session})},
            "max_tokens": 32_000,
            **({"thinking": {"type": "adaptive"}} if card(self.model).bound else {}),
            "stream": self.stream,
        } | self.options

    def say(self, text: str) -> None:
        self.messages.append({"role": "user", "content": text})

    def answer(self, results: Sequence[tuple[Call, Any]], *, error: bool = False) -> None:
        flag = {"is_error": True} if error else {}
        blocks = [{"tool_use_id": call.id, "type": "tool_result", "content": output} | flag for call, output in results]
        self.messages.append({"role": "user", "content": blocks})

    def from_stream(self, data: list[str]) -> list[Json]:
        events = [event for event in map(json.loads, data) if event["type"] != "ping"]
        frame = [event["type"] for event in events if "index" not in event]
        require(frame == ["message_start", "message_delta", "message_stop"], f"not one whole message: {frame}")
        start, *inside, delta, _ = events
        indices = [event["index"] for event in inside]
        count = len(set(indices))
        require(indices == sorted(indices) and set(indices) == set(range(count)), "block indices are out of order")
        content = [whole_block([event for event in inside if event["index"] == index]) for index in range(count)]
        return self.from_json(start["message"] | delta["delta"] | {"content": content})

    def from_json(self, reply: Json) -> list[Json]:
        calls = any(block["type"] == "tool_use" for block in reply["content"])
        stop = reply["stop_reason"]
        require(stop == "max_tokens" or calls == (stop == "tool_use"), f"stop_reason {stop} does not fit the content")
        return [{"role": "assistant", "content": reply["content"]}]

    @staticmethod
    def calls(messages: Sequence[Json]) -> list[Call]:
        return [Call(block["name"], block["input"], block["id"]) for block in blocks_of(messages, "tool_use")]

    @staticmethod
    def results(messages: Sequence[Json]) -> Mapping[str, str]:
        return {block["tool_use_id"]: plain_text(block.get("content")) for block in blocks_of(messages, "tool_result")}
