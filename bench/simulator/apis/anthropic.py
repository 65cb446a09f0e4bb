"""Anthropic Messages."""

import json
from collections.abc import Iterator
from typing import Any

from bench.simulator.apis.base import Api, named_events, pieces
from bench.simulator.cache import HOUR, MINUTES_5
from bench.simulator.exchange import Rejected
from bench.simulator.prompt import FRAME_TOKENS, MEDIA, Block, Fields, Prompt, PromptItem, declaration, digest, size
from bench.simulator.replies import Call, Json, Native, Part, Text, Thinking, new_id
from proxy.usage import Usage

MAX_MARKS = 4
LIFETIMES = {"5m": MINUTES_5, "1h": HOUR}
THINKING = ("thinking", "redacted_thinking")
ERROR_TYPES = {404: "not_found_error", 413: "request_too_large"}


def listed(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) and content else list(content or ())


def lifetime(mark: Json | None) -> int:
    if mark is None:
        return 0
    if mark.get("type") != "ephemeral" or mark.get("ttl", "5m") not in LIFETIMES:
        raise Rejected("cache_control: the type must be 'ephemeral', and the ttl '5m' or '1h'")
    return LIFETIMES[mark.get("ttl", "5m")]


def unmarked(block: Json) -> Json:
    return {key: value for key, value in block.items() if key != "cache_control"}


def read_block(role: str, block: Json) -> Block:
    kind, ttl, bare = block["type"], lifetime(block.get("cache_control")), unmarked(block)
    if ttl and (kind in THINKING or (kind == "text" and not block["text"])):
        raise Rejected("cache_control cannot be set on a thinking block or on empty text")
    if kind == "tool_result":
        inner = listed(block.get("content"))
        ttl = max([ttl, *(lifetime(part.get("cache_control")) for part in inner)])
        bare["content"] = [unmarked(part) for part in inner]
    signature = block.get("signature") or block.get("data") or "unsigned" if kind in THINKING else ""
    return Block(digest(role, bare), size(block) + FRAME_TOKENS, kind, ttl, signature)


def read_message(message: Json) -> PromptItem:
    role, blocks = message["role"], listed(message["content"])
    if role not in ("user", "assistant", "system"):
        raise Rejected(f"messages: unexpected role {role!r}")
    if role == "user" and not blocks:
        raise Rejected("messages: a user message must have non-empty content")
    results = [block for block in blocks if block["type"] == "tool_result"]
    if results != blocks[: len(results)]:
        raise Rejected("messages: `tool_result` blocks must come before any other content")
    inner = [part for result in results for part in listed(result.get("content"))]
    return PromptItem(
        role,
        tuple(read_block(role, block) for block in blocks),
        calls=tuple(block["id"] for block in blocks if block["type"] == "tool_use"),
        results=tuple(result["tool_use_id"] for result in results),
        media=any(block["type"] in MEDIA for block in blocks + inner),
    )


def read_tools(tools: list[Json] | None) -> PromptItem:
    names = [tool.get("name") for tool in tools or () if "name" in tool]
    if len(set(names)) < len(names):
        raise Rejected("tools: Tool names must be unique.")
    loaded = [tool for tool in tools or () if not tool.get("defer_loading")]
    return PromptItem(
        "tools", tuple(declaration(unmarked(tool), lifetime(tool.get("cache_control"))) for tool in loaded)
    )


def read_system(system: Any) -> PromptItem:
    blocks = listed(system)
    if blocks and blocks[0]["text"].startswith("x-anthropic-billing-header:"):
        del blocks[0]
    return PromptItem("prompt", tuple(read_block("prompt", block) for block in blocks))


def check_pairs(messages: list[PromptItem]) -> None:
    owed: tuple[str, ...] = ()
    for index, message in enumerate(messages):
        if message.results != owed and sorted(message.results) != sorted(owed):
            unpaired = ", ".join(sorted(set(owed) ^ set(message.results)) or owed)
            raise Rejected(f"messages.{index}: each `tool_use` needs one `tool_result` in the next message: {unpaired}")
        owed = message.calls
    if owed:
        raise Rejected(f"messages: `tool_use` ids were found without `tool_result` blocks: {', '.join(owed)}")
    calls = [call for message in messages for call in message.calls]
    if len(set(calls)) < len(calls):
        raise Rejected("messages: `tool_use` ids must be unique")


def place_marks(blocks: list[Block], top_level: Json | None) -> None:
    marks = [block.ttl for block in blocks if block.ttl]
    if ttl := lifetime(top_level):
        last = max(index for index, block in enumerate(blocks) if block.tokens and block.kind not in THINKING)
        if blocks[last].ttl not in (0, ttl):
            raise Rejected("cache_control: the top-level ttl differs from that of the last block")
        blocks[last] = blocks[last]._replace(ttl=ttl)
        marks.append(ttl)
    if len(marks) > MAX_MARKS:
        raise Rejected(f"A maximum of {MAX_MARKS} blocks with cache_control may be provided. Found {len(marks)}.")
    if marks != sorted(marks, reverse=True):
        raise Rejected("cache_control: a ttl='1h' block must not come after a ttl='5m' block")


def check_refresh(options: Json) -> None:
    conflicts = {
        "stream": options.get("stream"),
        "thinking.type 'enabled'": (options.get("thinking") or {}).get("type") == "enabled",
        "output_config.format": (options.get("output_config") or {}).get("format"),
        "a forced tool_choice": (options.get("tool_choice") or {}).get("type") in ("any", "tool"),
    }
    for name, present in conflicts.items():
        if present:
            raise Rejected(f"max_tokens: 0 cannot be used with {name}")


def switch(*settings: Any) -> Block:
    """An empty block that stands for settings, so that changing them invalidates all that follows."""
    return Block(digest(settings), 0, "settings")


def content_block(part: Part) -> Json:
    match part:
        case Text(text):
            return {"type": "text", "text": text}
        case Thinking(text, signature):
            return {"type": "thinking", "thinking": text, "signature": signature}
        case Call(name, arguments, call_id):
            return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
        case Native(value):
            return value


def block_events(index: int, block: Json) -> Iterator[Json]:
    empty: Json = {}
    deltas: list[Json] = []
    if block["type"] == "text":
        empty, deltas = {"text": ""}, [{"type": "text_delta", "text": piece} for piece in pieces(block["text"])]
    elif block["type"] == "thinking":
        empty = {"thinking": "", "signature": ""}
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(block["thinking"])]
        deltas.append({"type": "signature_delta", "signature": block.get("signature", "")})
    elif block["type"] in ("tool_use", "server_tool_use"):
        empty = {"input": {}}
        arguments = json.dumps(block["input"], ensure_ascii=False) if block["input"] else ""
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in ("", *pieces(arguments))]
    yield {"type": "content_block_start", "index": index, "content_block": block | empty}
    yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop", "index": index}


class Messages(Api):
    def read(self, content: bytes) -> Prompt:
        fields = Fields(content)
        tools, system = fields.whole("tools", read_tools), fields.whole("system", read_system)
        messages, options = fields.each("messages", read_message), fields.options
        check_pairs(messages)
        if options.get("max_tokens") == 0:
            check_refresh(options)
        effort = (options.get("output_config") or {}).get("effort")
        blocks = [
            *(block for item in tools for block in item.blocks),
            switch(options.get("speed")),
            *(block for item in system for block in item.blocks),
            switch(options.get("tool_choice"), options.get("thinking"), effort, any(item.media for item in messages)),
            *(block for item in messages for block in item.blocks),
        ]
        place_marks(blocks, options.get("cache_control"))
        return Prompt(options["model"], options, tools + system, messages, blocks, options.get("max_tokens") in (0, 1))

    def output(self, parts: list[Part]) -> list[Json]:
        return [content_block(part) for part in parts]

    def reply(self, prompt: Prompt, output: list[Json], usage: Usage, now: float) -> Json:
        calls = any(block["type"] == "tool_use" for block in output)
        return {
            "id": new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": prompt.model,
            "content": output,
            "stop_reason": "max_tokens" if prompt.ping else "tool_use" if calls else "end_turn",
            "stop_sequence": None,
            "usage": {
                "input_tokens": usage.fresh_input,
                "cache_creation_input_tokens": usage.cache_write,
                "cache_read_input_tokens": usage.cache_read,
                "cache_creation": {
                    "ephemeral_5m_input_tokens": usage.cache_write - usage.cache_write_1h,
                    "ephemeral_1h_input_tokens": usage.cache_write_1h,
                },
                "output_tokens": usage.output_tokens,
                "service_tier": "standard",
                "inference_geo": prompt.options.get("inference_geo", "global"),
            },
        }

    def events(self, prompt: Prompt, reply: Json) -> list[bytes]:
        opening: Json = reply | {"content": [], "stop_reason": None, "usage": reply["usage"] | {"output_tokens": 1}}
        totals = {name: count for name, count in reply["usage"].items() if name.endswith("_tokens")}
        stop = {"stop_reason": reply["stop_reason"], "stop_sequence": None}
        return named_events(
            [
                {"type": "message_start", "message": opening},
                {"type": "ping"},
                *(event for index, block in enumerate(reply["content"]) for event in block_events(index, block)),
                {"type": "message_delta", "delta": stop, "usage": totals},
                {"type": "message_stop"},
            ]
        )

    def error(self, rejected: Rejected) -> Json:
        error = {"type": ERROR_TYPES.get(rejected.status, "invalid_request_error"), "message": str(rejected)}
        return {"type": "error", "error": error, "request_id": new_id("req")}
