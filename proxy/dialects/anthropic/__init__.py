"""Anthropic Messages."""

import re
from collections.abc import Sequence
from dataclasses import replace

from proxy.calls import Call
from proxy.dialects import sse
from proxy.dialects.anthropic import marks
from proxy.dialects.anthropic.replies import THINKING, MessageStream, kind_of, read_reply
from proxy.dialects.base import Dialect
from proxy.dialects.conversation import Conversation
from proxy.dialects.draft import Draft
from proxy.dialects.messages import Message, Slot
from proxy.dialects.replies import Reply, Stream, count, of_type
from proxy.dialects.rounds import Answerer, Round, weave
from proxy.dialects.spans import Json, array, dumps, loads, with_member
from proxy.markers import EXPAND_DESCRIPTION, EXPAND_SCHEMA, EXPAND_TOOL
from proxy.outcome import Parameters

_DEFAULT_COMPACTION_TRIGGER = 150_000
_REFUSED_SIGNATURE = re.compile(rb"bound to a different conversation|[Ii]nvalid .?signature")


class Anthropic(Dialect):
    name = "anthropic"
    provider = "anthropic"
    path = "/v1/messages"
    system_key = "system"
    one_message_a_reply = True
    signs_thinking = True
    takes_cache_marks = True
    expand_tool = dumps({"name": EXPAND_TOOL, "description": EXPAND_DESCRIPTION, "input_schema": EXPAND_SCHEMA})

    def read_message(self, value: Json) -> Message:
        message = Message(value["role"] if value["role"] in ("user", "assistant") else "system")
        content = value.get("content")
        if isinstance(content, list):
            blocks = [_read_block(message, block, at) for at, block in enumerate(content)]
            essence: object = [block for block in blocks if block]
        else:
            essence = message.add_content(content, ("content",))
        if message.signatures and not essence:
            message.role = "thinking"
        message.essence = [value["role"], essence]
        return message

    def with_reasoning(self, parameters: Parameters, conversation: Conversation) -> Parameters:
        thinking = conversation.block("thinking")
        return replace(
            parameters,
            reasoning_effort=str(conversation.block("output_config").get("effort", "")),
            thinking_mode=str(thinking.get("type", "")),
            thinking_budget=count(thinking, "budget_tokens") or None,
        )

    def is_left_alone(self, conversation: Conversation) -> bool:
        # The provider holds such a thread and signs against it. Its later requests are deltas, which repeat no edit.
        return bool(conversation.block("thread"))

    def refuses_signature(self, status: int, body: bytes) -> bool:
        return status == 400 and bool(_REFUSED_SIGNATURE.search(body))

    def asks_for_compaction(self, conversation: Conversation) -> bool:
        return bool(conversation.block("compaction"))

    def compacts_at(self, conversation: Conversation) -> int | None:
        edits = of_type("compact_", conversation.block("context_management").get("edits"))
        return next((count(edit, "trigger", "value") or _DEFAULT_COMPACTION_TRIGGER for edit in edits), None)

    def ping_output_limit(self, conversation: Conversation) -> int | None:
        # Its budget must stay below max_tokens, and changing it would invalidate the cache.
        if conversation.block("thinking").get("type") == "enabled":
            return None
        # Such a token redeems one particular request.
        if conversation.value("fallback_credit_token") or conversation.block("resumption").get("token"):
            return None
        forced = self.tool_choice(conversation) in ("any", "tool")
        return 1 if forced or conversation.block("output_config").get("format") else 0

    def follow_up(self, draft: Draft, reply: Reply, round_: Round, answer: Answerer) -> None:
        blocks = [dumps(part.value) for part in reply.parts if part.kind != "blank"]
        mark = marks.take_last(draft)
        draft.appended += [_message("assistant", blocks), _message("user", _results(round_, answer))]
        if mark:
            draft.appended[-1] = marks.with_mark(draft.appended[-1], mark) or draft.appended[-1]

    def restore(self, draft: Draft, turn: range, rounds: Sequence[Round], answer: Answerer) -> None:
        turn = _reach_of(draft, turn, rounds[-1])
        blocks = [block for message in draft.run(turn) for block in marks.blocks_of(message)]
        *earlier, last = weave([(kind_of(loads(block)), block) for block in blocks], rounds)
        restored = []
        for segment, round_ in zip(earlier, rounds, strict=False):
            restored += [_message("assistant", segment), _message("user", _results(round_, answer))]
        draft.replace_run(turn, [*restored, *([_message("assistant", last)] if last else [])])
        if rounds[-1].end is None:
            _answer_beside(draft, turn, _results(rounds[-1], answer))

    def read_reply(self, document: Json, *, hide: bool = False) -> Reply:
        return read_reply(document, hide)

    def join(self, replies: Sequence[Reply], notice: str) -> Json:
        content = [block for reply in replies for block in reply.visible]
        ending = {"content": [*content, {"type": "text", "text": notice}], "stop_reason": "end_turn"} if notice else {}
        return replies[-1].document | {"id": replies[0].document.get("id"), "content": content} | ending

    def as_history(self, document: Json) -> list[Json]:
        return [{"role": "assistant", "content": document.get("content", [])}]

    def stream(self, *, hide: bool) -> Stream:
        return MessageStream(hide=hide)

    def error(self, kind: str, message: str, **more: object) -> Json:
        return {"type": "error", "error": {"type": kind, "message": message, **more}}

    def error_event(self, error: Json) -> bytes:
        return sse.encode(error | {"type": "error"})


def _read_block(message: Message, block: Json, at: int) -> object:
    message.take_mark(block)
    kind = block.get("type")
    if kind in THINKING:
        message.thought += str(block.get("thinking", ""))
        message.signatures.append(str(block.get("signature") or block.get("data", "")))
        message.opaque = True
        return None
    if kind == "tool_use":
        call = Call(str(block["id"]), str(block["name"]), dict(block["input"]))
        message.add_call(call, block.get("caller"))
        strings = sorted((key, text) for key, text in call.input.items() if isinstance(text, str))
        message.slots += [Slot("input", text, ("content", at, "input", key), call.id) for key, text in strings]
        return [kind, call.id, call.name, call.input]
    if kind == "tool_result":
        call_id, failed = str(block["tool_use_id"]), bool(block.get("is_error"))
        path = ("content", at, "content")
        message.results += 1
        message.failures += failed
        return [
            kind,
            call_id,
            failed,
            message.add_content(block.get("content"), path, result_of=call_id, is_error=failed),
        ]
    message.compacts |= kind == "compaction" and bool(block.get("content") or block.get("encrypted_content"))
    return message.add_part(block, ("content", at))


def _reach_of(draft: Draft, turn: range, last: Round) -> range:
    """The messages that the rounds run through. Any after those were replies of their own, after a pause."""
    said = 0
    for index in turn[:-1] if last.end else ():
        blocks = (loads(block) for message in draft.message(index) for block in marks.blocks_of(message))
        said += sum(kind_of(block) in ("said", "call") for block in blocks)
        if last.end and said > last.end.said:
            return range(turn.start, index + 1)
    return turn


def _message(role: str, blocks: list[bytes]) -> bytes:
    return b'{"role":"%s","content":%s}' % (role.encode(), array(blocks))


def _results(round_: Round, answer: Answerer) -> list[bytes]:
    return [dumps({"type": "tool_result", "tool_use_id": call.id, "content": answer(call)}) for call in round_.calls]


def _answer_beside(draft: Draft, turn: range, results: list[bytes]) -> None:
    messages = draft.conversation.facts
    if turn.stop < len(messages) and messages[turn.stop].role == "user":
        (message,) = draft.message(turn.stop)
        draft.replaced[turn.stop] = [with_member(message, "content", array([*results, *marks.blocks_of(message)]))]
    else:
        draft.replaced[turn.start] = [*draft.replaced[turn.start], _message("user", results)]
