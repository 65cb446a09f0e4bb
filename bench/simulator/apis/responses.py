"""OpenAI Responses. Nothing is stored: a request that names a previous response is billed for what it carries."""

import json
from collections.abc import Iterator

from bench.simulator.apis.base import Api, named_events, openai_block, openai_tools, pieces
from bench.simulator.exchange import Rejected
from bench.simulator.prompt import Fields, Prompt, PromptItem, declaration
from bench.simulator.replies import Call, Json, Native, Part, Text, Thinking, new_id
from proxy.usage import Usage

CALLS = {
    "function_call": ("arguments", "response.function_call_arguments"),
    "custom_tool_call": ("input", "response.custom_tool_call_input"),
}
"""For each kind of call, the field that is streamed and the name of its events."""


def read_instructions(text: str | None) -> PromptItem:
    return PromptItem("instructions", (openai_block({"role": "system", "content": text}),) if text else ())


def read_item(item: Json | str) -> PromptItem:
    if isinstance(item, str):
        item = {"role": "user", "content": item}
    kind = item.get("type", "message")
    if kind == "additional_tools":
        return PromptItem(kind, (declaration(item),))
    # The kind is part of the pairing: a function's output does not answer a custom tool's call.
    paired = kind.removesuffix("_output")
    link = (f"{paired} {item['call_id']}",) if paired in CALLS else ()
    return PromptItem(kind, (openai_block(item),), link if kind == paired else (), () if kind == paired else link)


def check_pairs(items: list[PromptItem]) -> None:
    owed: set[str] = set()
    for item in items:
        owed.update(item.calls)
        for result in item.results:
            if result not in owed:
                raise Rejected(f"No tool call found for the output of {result}.")
            owed.remove(result)
    if owed:
        raise Rejected(f"No tool output found for {min(owed)}.")


def output_item(part: Part) -> Json:
    match part:
        case Text(text):
            content = [{"type": "output_text", "text": text, "annotations": []}]
            return {"type": "message", "id": new_id("msg"), "status": "completed", "role": "assistant"} | {
                "content": content
            }
        case Thinking(text, signature):
            summary = [{"type": "summary_text", "text": text}]
            return {"type": "reasoning", "id": new_id("rs"), "summary": summary, "encrypted_content": signature}
        case Call(name, given, call_id):
            call = {"status": "completed", "call_id": call_id, "name": name}
            if isinstance(given, str):
                return {"type": "custom_tool_call", "id": new_id("ctc"), **call, "input": given}
            arguments = json.dumps(given, ensure_ascii=False)
            return {"type": "function_call", "id": new_id("fc"), **call, "arguments": arguments}
        case Native(value):
            return value


def text_events(place: Json, part: Json) -> Iterator[Json]:
    yield {"type": "response.content_part.added", **place, "part": part | {"text": ""}}
    for piece in pieces(part.get("text", "")):
        yield {"type": "response.output_text.delta", **place, "delta": piece, "logprobs": []}
    yield {"type": "response.output_text.done", **place, "text": part.get("text", ""), "logprobs": []}
    yield {"type": "response.content_part.done", **place, "part": part}


def item_events(index: int, item: Json) -> Iterator[Json]:
    place = {"item_id": item.get("id", ""), "output_index": index}
    empty: Json = {}
    between: list[Json] = []
    if item["type"] == "message":
        empty = {"content": [], "status": "in_progress"}
        for number, part in enumerate(item["content"]):
            between += text_events(place | {"content_index": number}, part)
    elif item["type"] in CALLS:
        key, name = CALLS[item["type"]]
        empty = {key: "", "status": "in_progress"}
        between = [{"type": f"{name}.delta", **place, "delta": piece} for piece in pieces(item[key])]
        between.append({"type": f"{name}.done", **place, "name": item["name"], key: item[key]})
    yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
    yield from between
    yield {"type": "response.output_item.done", "output_index": index, "item": item}


class ResponsesApi(Api):
    def read(self, content: bytes) -> Prompt:
        fields = Fields(content)
        head = fields.whole("tools", openai_tools) + fields.whole("instructions", read_instructions)
        items, options = fields.each("input", read_item), fields.options
        if not options.get("previous_response_id"):
            check_pairs(items)
        blocks = [block for item in head + items for block in item.blocks]
        prewarm = bool((options.get("prompt_cache_options") or {}).get("prewarm"))
        ping = prewarm or options.get("max_output_tokens") == 16
        return Prompt(options["model"], options, head, items, blocks, ping)

    def output(self, parts: list[Part]) -> list[Json]:
        return [output_item(part) for part in parts]

    def reply(self, prompt: Prompt, output: list[Json], usage: Usage, now: float) -> Json:
        return {
            "id": new_id("resp"),
            "object": "response",
            "created_at": int(now),
            "status": "completed",
            "error": None,
            "incomplete_details": None,
            "model": prompt.model,
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": usage.prompt,
                "input_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
                "output_tokens": usage.output_tokens,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": usage.prompt + usage.output_tokens,
            },
        }

    def events(self, prompt: Prompt, reply: Json) -> list[bytes]:
        opening: Json = reply | {"status": "in_progress", "output": [], "usage": None}
        events: list[Json] = [
            {"type": "response.created", "response": opening},
            {"type": "response.in_progress", "response": opening},
            *(event for index, item in enumerate(reply["output"]) for event in item_events(index, item)),
            {"type": "response.completed", "response": reply},
        ]
        return named_events(event | {"sequence_number": number} for number, event in enumerate(events))
