"""Speaks Responses as Codex does."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from bench.simulator.apis.responses import CALLS
from bench.simulator.clients.base import Client, parsed_arguments, plain_text, require
from bench.simulator.replies import Call, Json

OUTPUTS = tuple(f"{kind}_output" for kind in CALLS)


class Codex(Client):
    dialect = "responses"

    @staticmethod
    def declare(name: str, description: str, schema: Json) -> Json:
        return {"type": "function", "name": name, "description": description, "strict": False, "parameters": schema}

    def headers(self) -> dict[str, str]:
        parent = {"x-codex-parent-thread-id": self.session, "x-openai-subagent": "collab_spawn"}
        return {
            "content-type": "application/json",
            "user-agent": "codex_exec/0.177.3",
            "authorization": f"Bearer {self.key}",
            "session-id": self.session,
            "thread-id": self.subagent or self.session,
        } | (parent if self.subagent else {})

    def body(self) -> Json:
        return {
            "model": self.model,
            **({"instructions": self.system} if self.system else {}),
            "input": self.messages,
            **({"tools": self.tools} if self.tools else {}),
            "store": False,
            "stream": self.stream,
            "include": ["reasoning.encrypted_content"],
            "prompt_cache_key": self.session,
        } | self.options

    def say(self, text: str) -> None:
        self.messages.append({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]})

    def answer(self, results: Sequence[tuple[Call, Any]], *, error: bool = False) -> None:
        kinds = {item["call_id"]: item["type"] for item in self.messages if item.get("type") in CALLS}
        self.messages += [
            {"type": f"{kinds[call.id]}_output", "call_id": call.id, "output": output} for call, output in results
        ]

    def from_stream(self, data: list[str]) -> list[Json]:
        events = [json.loads(each) for each in data]
        frame = [event["type"] for event in events if "output_index" not in event]
        frame = [kind for kind in frame if kind != "response.in_progress"]
        require(frame == ["response.created", "response.completed"], f"not one whole response: {frame}")
        numbers = [event["sequence_number"] for event in events if "sequence_number" in event]
        require(numbers == sorted(set(numbers)), "sequence numbers do not rise")
        items: list[Json] = []
        is_open = False
        for event in (event for event in events if "output_index" in event):
            opens = event["type"] == "response.output_item.added"
            require(event["output_index"] == len(items) and opens != is_open, "output items are out of order")
            is_open = event["type"] != "response.output_item.done"
            if not is_open:
                items.append(event["item"])
        require(items == events[-1]["response"]["output"], "the final response differs from the streamed items")
        return self.from_json(events[-1]["response"])

    def from_json(self, reply: Json) -> list[Json]:
        # With `store: false` the provider knows no item by its id, so Codex does not send ids back.
        return [{key: value for key, value in item.items() if key != "id"} for item in reply["output"]]

    @staticmethod
    def calls(messages: Sequence[Json]) -> list[Call]:
        return [
            Call(
                item["name"], item["input"] if "input" in item else parsed_arguments(item["arguments"]), item["call_id"]
            )
            for item in messages
            if item.get("type") in CALLS
        ]

    @staticmethod
    def results(messages: Sequence[Json]) -> Mapping[str, str]:
        return {item["call_id"]: plain_text(item["output"]) for item in messages if item.get("type") in OUTPUTS}
