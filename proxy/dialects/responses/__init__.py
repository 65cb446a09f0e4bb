"""OpenAI Responses."""

from collections.abc import Sequence
from dataclasses import replace

from proxy.cachemodel.lifetimes import FIVE_MINUTES
from proxy.dialects import sse
from proxy.dialects.base import Dialect
from proxy.dialects.conversation import Conversation
from proxy.dialects.draft import Draft
from proxy.dialects.messages import Message, Role
from proxy.dialects.replies import Reply, Stream, count, of_type
from proxy.dialects.responses.replies import ResponseStream, call_of, kind_of, notice_item, read_reply
from proxy.dialects.rounds import Answerer, Round, weave
from proxy.dialects.spans import Json, dumps, items, loads, members, splice, with_item, with_member
from proxy.markers import EXPAND_DESCRIPTION, EXPAND_SCHEMA, EXPAND_TOOL

_FEWEST_OUTPUT_TOKENS = 16
_PART_OF_A_REPLY = ("item_reference", "program", "mcp_list_tools", "mcp_approval_request")


class Responses(Dialect):
    name = "responses"
    provider = "openai"
    path = "/v1/responses"
    messages_key = "input"
    system_key = "instructions"
    expand_tool = dumps(
        {
            "type": "function",
            "name": EXPAND_TOOL,
            "description": EXPAND_DESCRIPTION,
            "strict": False,
            "parameters": EXPAND_SCHEMA,
        }
    )

    def read_message(self, value: Json) -> Message:
        kind = value.get("type") or "message"
        if kind in ("reasoning", "additional_tools"):
            return Message("thinking" if kind == "reasoning" else "tools")
        essence: object
        if kind == "message":
            message = Message(value["role"] if value["role"] in ("user", "assistant") else "system")
            essence = [value["role"], message.add_content(value.get("content"), ("content",))]
        elif kind in ("function_call_output", "custom_tool_call_output"):
            message, call_id = Message("tool", results=1), str(value.get("call_id"))
            message.add_caller(call_id, value.get("caller"))
            essence = [call_id, message.add_content(value.get("output"), ("output",), result_of=call_id)]
        elif call := call_of(value):
            message = Message("assistant")
            message.add_call(call, value.get("caller"))
            essence = [call.id, call.name, call.input]
        else:
            in_reply = kind.endswith("_call") or kind in _PART_OF_A_REPLY or value.get("execution") == "server"
            role: Role = "assistant" if in_reply else "tool" if kind.endswith("_output") else "system"
            message = Message(role, opaque=True, by_reference=kind == "item_reference", compacts=kind == "compaction")
            essence = {name: member for name, member in value.items() if name != "status"}
        message.essence = [kind, essence]
        return message

    def compacts_at(self, conversation: Conversation) -> int | None:
        entries = of_type("compaction", conversation.value("context_management"))
        return next((count(entry, "compact_threshold") for entry in entries), None)

    def can_hide_rounds(self, conversation: Conversation) -> bool:
        # A client that has the provider store its turns goes on with deltas, which hold no originals.
        store = conversation.value("store")
        stored = conversation.continues or store is True or conversation.value("background")
        # Storing is also the default, and then only the history shows whether the client relies on it.
        stored = stored or (store is None and any(message.by_reference for message in conversation.facts))
        return super().can_hide_rounds(conversation) and not stored

    def with_expand_tool(self, tools: bytes) -> bytes:
        """Codex keeps its plain functions in a namespace, and ours joins them there."""
        for span in items(tools):
            fields = members(tools, span)
            if "tools" in fields and "name" in fields and tools[slice(*fields["name"])] == b'"functions"':
                return splice(tools, [(*fields["tools"], with_item(tools[slice(*fields["tools"])], self.expand_tool))])
        return super().with_expand_tool(tools)

    def ping_output_limit(self, conversation: Conversation) -> int | None:
        lifetime = conversation.cache_lifetime
        # A ping would become a turn of a stored conversation.
        stored = conversation.continues or conversation.value("background")
        return None if stored or lifetime.explicit or lifetime.seconds <= FIVE_MINUTES else _FEWEST_OUTPUT_TOKENS

    def ping_body(self, body: bytes, limit: int) -> bytes:
        body = with_member(with_member(body, "max_output_tokens", b"%d" % limit), "stream", b"false")
        return with_member(body, "stream_options", None)

    def follow_up(self, draft: Draft, reply: Reply, round_: Round, answer: Answerer) -> None:
        draft.appended += [*(dumps(part.value) for part in reply.parts), *_results(round_, answer)]

    def restore(self, draft: Draft, turn: range, rounds: Sequence[Round], answer: Answerer) -> None:
        kept = [(kind_of(loads(item)), item) for item in draft.run(turn)]
        segments = weave(kept, rounds)
        if not any(kind == "thought" and loads(item).get("id") for kind, item in kept):
            # OpenAI refuses a call's item id without that of the reasoning which led to it.
            bare = {call.raw: with_member(call.raw, "id", None) for round_ in rounds for call in round_.calls}
            segments = [[bare.get(item, item) for item in segment] for segment in segments]
        for segment, round_ in zip(segments, rounds, strict=False):
            segment += _results(round_, answer)
        draft.replace_run(turn, [item for segment in segments for item in segment])

    def read_reply(self, document: Json, *, hide: bool = False) -> Reply:
        return read_reply(document, hide)

    def join(self, replies: Sequence[Reply], notice: str) -> Json:
        output = [item for reply in replies for item in reply.visible]
        # The SDK insists that a response keeps the id and the time with which its stream opened.
        identity = {name: replies[0].document.get(name) for name in ("id", "created_at")}
        return replies[-1].document | identity | {"output": [*output, notice_item(notice)] if notice else output}

    def as_history(self, document: Json) -> list[Json]:
        return list(document.get("output") or [])

    def stream(self, *, hide: bool) -> Stream:
        return ResponseStream(hide=hide)

    def error_event(self, error: Json) -> bytes:
        detail = error["error"] if isinstance(error.get("error"), dict) else {}
        return sse.encode(detail | {"type": "error", "error": detail})


class ResponsesCompaction(Responses):
    """It is sent the thread as the provider has cached it. The client's own may no longer fit the window."""

    path = "/v1/responses/compact"
    # Its output may repeat the newest items, and those would be the client's from then on.
    takes_new_edits = False

    def asks_for_compaction(self, conversation: Conversation) -> bool:
        return True

    def read_reply(self, document: Json, *, hide: bool = False) -> Reply:
        """The items of its output are history, and call nothing."""
        return replace(read_reply(document, hide=False), parts=[], compacted=False, stop_reason="compaction")


def _results(round_: Round, answer: Answerer) -> list[bytes]:
    return [
        dumps({"type": "function_call_output", "call_id": call.id, "output": answer(call)}) for call in round_.calls
    ]
