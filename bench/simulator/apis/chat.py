"""OpenAI Chat Completions."""

import json
from collections.abc import Iterator

from bench.simulator.apis.base import Api, openai_block, openai_tools, pieces
from bench.simulator.exchange import Rejected, encode
from bench.simulator.prompt import Fields, Prompt, PromptItem
from bench.simulator.replies import Call, Json, Native, Part, Text, new_id
from proxy.usage import Usage


def read_message(message: Json) -> PromptItem:
    calls = tuple(call["id"] for call in message.get("tool_calls") or ())
    results = (message["tool_call_id"],) if message["role"] == "tool" else ()
    return PromptItem(message["role"], (openai_block(message),), calls, results)


def check_pairs(messages: list[PromptItem]) -> None:
    owed: list[str] = []
    for message in messages:
        if message.results:
            if message.results[0] not in owed:
                raise Rejected(f"A message with role 'tool' answers no preceding tool call: {message.results[0]}")
            owed.remove(message.results[0])
        elif owed:
            break
        else:
            owed = list(message.calls)
    if owed:
        raise Rejected(f"Each of 'tool_calls' must be followed by a tool message. Missing: {', '.join(owed)}")


def tool_call(call: Call) -> Json:
    arguments = call.input if isinstance(call.input, str) else json.dumps(call.input, ensure_ascii=False)
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def deltas(message: Json) -> Iterator[Json]:
    yield {"role": "assistant", "content": None if message.get("content") is None else ""}
    yield from ({"content": piece} for piece in pieces(message.get("content") or ""))
    for index, call in enumerate(message.get("tool_calls") or ()):
        yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        for piece in pieces(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


class ChatApi(Api):
    def read(self, content: bytes) -> Prompt:
        fields = Fields(content)
        tools, messages = fields.whole("tools", openai_tools), fields.each("messages", read_message)
        options = fields.options
        check_pairs(messages)
        if options.get("stream_options") and not options.get("stream"):
            raise Rejected("'stream_options' is only allowed when 'stream' is enabled.")
        blocks = [block for item in tools + messages for block in item.blocks]
        prewarm = bool((options.get("prompt_cache_options") or {}).get("prewarm"))
        return Prompt(options["model"], options, tools, messages, blocks, prewarm)

    def output(self, parts: list[Part]) -> list[Json]:
        if native := [part.value for part in parts if isinstance(part, Native)]:
            return native
        text = "".join(part.text for part in parts if isinstance(part, Text))
        calls = [tool_call(part) for part in parts if isinstance(part, Call)]
        message: Json = {"role": "assistant", "content": text}
        return [message | {"content": text or None, "tool_calls": calls} if calls else message]

    def reply(self, prompt: Prompt, output: list[Json], usage: Usage, now: float) -> Json:
        finish = "tool_calls" if output[0].get("tool_calls") else "stop"
        return {
            "id": new_id("chatcmpl"),
            "object": "chat.completion",
            "created": int(now),
            "model": prompt.model,
            "choices": [{"index": 0, "message": output[0], "logprobs": None, "finish_reason": finish}],
            "usage": {
                "prompt_tokens": usage.prompt,
                "completion_tokens": usage.output_tokens,
                "total_tokens": usage.prompt + usage.output_tokens,
                "prompt_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
            },
        }

    def events(self, prompt: Prompt, reply: Json) -> list[bytes]:
        frame = {key: reply[key] for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
        choice = reply["choices"][0]
        steps = [*((delta, None) for delta in deltas(choice["message"])), ({}, choice["finish_reason"])]
        chunks = [frame | {"choices": [{"index": 0, "delta": delta, "finish_reason": end}]} for delta, end in steps]
        if (prompt.options.get("stream_options") or {}).get("include_usage"):
            chunks = [*(chunk | {"usage": None} for chunk in chunks), frame | {"choices": [], "usage": reply["usage"]}]
        return [*(b"data: %s\n\n" % encode(chunk) for chunk in chunks), b"data: [DONE]\n\n"]
