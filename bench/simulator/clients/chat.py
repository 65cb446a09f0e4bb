"""Speaks Chat Completions, as most other agents do."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from bench.simulator.clients.base import Client, parsed_arguments, plain_text, require
from bench.simulator.replies import Call, Json


class ChatClient(Client):
    dialect = "chat"

    @staticmethod
    def declare(name: str, description: str, schema: Json) -> Json:
        return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}

    def headers(self) -> dict[str, str]:
        return {
            "content-type": "application/json",
            "user-agent": "opencode/1.19.5",
            "authorization": f"Bearer {self.key}",
            "x-session-id": self.session,
        }

    def body(self) -> Json:
        return {
            "model": self.model,
            "messages": [*([{"role": "system", "content": self.system}] if self.system else []), *self.messages],
            **({"tools": self.tools} if self.tools else {}),
            **({"stream": True, "stream_options": {"include_usage": True}} if self.stream else {}),
        } | self.options

    def say(self, text: str) -> None:
        self.messages.append({"role": "user", "content": text})

    def answer(self, results: Sequence[tuple[Call, Any]], *, error: bool = False) -> None:
        self.messages += [{"role": "tool", "tool_call_id": call.id, "content": output} for call, output in results]

    def from_stream(self, data: list[str]) -> list[Json]:
        require(data[-1:] == ["[DONE]"], "the stream does not end with [DONE]")
        choices = [choice for chunk in map(json.loads, data[:-1]) for choice in chunk["choices"]]
        require(not any(choice.get("finish_reason") for choice in choices[:-1]), "a delta follows the finish_reason")
        message: Json = {"role": "assistant", "content": None}
        for delta in (choice["delta"] for choice in choices):
            if delta.get("content") is not None:
                message["content"] = (message["content"] or "") + delta["content"]
            for piece in delta.get("tool_calls") or ():
                calls = message.setdefault("tool_calls", [])
                if piece["index"] == len(calls):
                    function = {"name": piece["function"]["name"], "arguments": ""}
                    calls.append({"id": piece["id"], "type": "function", "function": function})
                calls[piece["index"]]["function"]["arguments"] += piece["function"].get("arguments", "")
        return self.from_json({"choices": [choices[-1] | {"message": message}]})

    def from_json(self, reply: Json) -> list[Json]:
        message, finish = reply["choices"][0]["message"], reply["choices"][0]["finish_reason"]
        fitting = "tool_calls" if message.get("tool_calls") else "stop"
        require(finish in (fitting, "length"), f"finish_reason {finish} does not fit the content")
        return [message]

    @staticmethod
    def calls(messages: Sequence[Json]) -> list[Call]:
        return [
            Call(call["function"]["name"], parsed_arguments(call["function"]["arguments"]), call["id"])
            for message in messages
            for call in message.get("tool_calls") or ()
        ]

    @staticmethod
    def results(messages: Sequence[Json]) -> Mapping[str, str]:
        return {each["tool_call_id"]: plain_text(each["content"]) for each in messages if each["role"] == "tool"}
