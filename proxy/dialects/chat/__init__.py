"""OpenAI Chat Completions."""

from collections.abc import Sequence

from proxy.dialects import sse
from proxy.dialects.base import Dialect
from proxy.dialects.chat.replies import ChunkStream, call_of, first_choice, read_reply
from proxy.dialects.conversation import Conversation
from proxy.dialects.draft import Draft
from proxy.dialects.messages import Message, Role
from proxy.dialects.replies import Part, Reply, Stream, of_type
from proxy.dialects.rounds import Answerer, Position, Round
from proxy.dialects.spans import Json, array, dumps, loads, with_member
from proxy.markers import EXPAND_DESCRIPTION, EXPAND_SCHEMA, EXPAND_TOOL

_ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant", "tool": "tool", "function": "tool"}


class Chat(Dialect):
    name = "chat"
    provider = "openai"
    path = "/v1/chat/completions"
    expand_tool = dumps(
        {
            "type": "function",
            "function": {"name": EXPAND_TOOL, "description": EXPAND_DESCRIPTION, "parameters": EXPAND_SCHEMA},
        }
    )

    def read_message(self, value: Json) -> Message:
        message = Message(_ROLES.get(value["role"], "system"))
        message.results = int(message.role == "tool")
        message.take_mark(value)
        message.calls = [call_of(call) for call in value.get("tool_calls") or []]
        result_of = str(value.get("tool_call_id", "")) if message.role == "tool" else None
        content = message.add_content(value.get("content"), ("content",), result_of=result_of)
        calls = [[call.id, call.name, call.input] for call in message.calls]
        message.essence = [value["role"], result_of, content, calls]
        return message

    def can_hide_rounds(self, conversation: Conversation) -> bool:
        return super().can_hide_rounds(conversation) and conversation.value("n") in (None, 1)

    def asking_for_usage(self, conversation: Conversation, body: bytes) -> bytes:
        options = conversation.block("stream_options")
        if conversation.value("stream") is not True or options.get("include_usage"):
            return body
        return with_member(body, "stream_options", dumps(options | {"include_usage": True}))

    def advance(self, position: Position, part: Part) -> Position:
        """A message has one text, so `said` counts its characters. The other number counts the client's calls."""
        characters = len(part.value["text"]) if part.kind == "said" else 0
        return Position(position.said + characters, position.thoughts + (part.kind == "call"))

    def follow_up(self, draft: Draft, reply: Reply, round_: Round, answer: Answerer) -> None:
        draft.appended += _round("".join(part.value["text"] for part in reply.of_kind("said")), round_, answer)

    def restore(self, draft: Draft, turn: range, rounds: Sequence[Round], answer: Answerer) -> None:
        kept, *others = draft.run(turn)
        text, told, restored = draft.conversation.messages[turn.start].said, 0, []
        for round_ in rounds:
            if round_.end:
                restored += _round(text[told : round_.end.said], round_, answer)
                told = round_.end.said
        calls = [dumps(call) for call in loads(kept).get("tool_calls") or []]
        if told:
            kept = with_member(kept, "content", dumps(text[told:] or (None if calls else "")))
        results = []
        if rounds[-1].end is None:
            for call in reversed(rounds[-1].calls):
                calls.insert(call.position.thoughts, call.raw)
            kept, results = with_member(kept, "tool_calls", array(calls)), _results(rounds[-1], answer)
        draft.replace_run(turn, [*restored, kept, *results, *others])

    def read_reply(self, document: Json, *, hide: bool = False) -> Reply:
        return read_reply(document, hide)

    def join(self, replies: Sequence[Reply], notice: str) -> Json:
        text = "".join(part.value["text"] for reply in replies for part in reply.of_kind("said")) + notice
        calls = [part.value for part in replies[-1].of_kind("call")]
        choice = first_choice(replies[-1].document)
        message = {name: value for name, value in choice["message"].items() if name != "tool_calls"}
        content: object = text or None
        if isinstance(parts := message.get("content"), list):
            content = [*of_type("thinking", parts), *([{"type": "text", "text": text}] if text else [])]
        message |= {"content": content} | ({"tool_calls": calls} if calls else {})
        choice = choice | {"message": message} | ({"finish_reason": "stop"} if notice else {})
        return replies[-1].document | {"id": replies[0].document.get("id"), "choices": [choice]}

    def as_history(self, document: Json) -> list[Json]:
        return [first_choice(document).get("message", {}) | {"role": "assistant"}]

    def stream(self, *, hide: bool) -> Stream:
        return ChunkStream(hide=hide)

    def error_event(self, error: Json) -> bytes:
        return sse.encode(error, named=False)


def _round(text: str, round_: Round, answer: Answerer) -> list[bytes]:
    calls = array(call.raw for call in round_.calls)
    asked = b'{"role":"assistant","content":%s,"tool_calls":%s}' % (dumps(text or None), calls)
    return [asked, *_results(round_, answer)]


def _results(round_: Round, answer: Answerer) -> list[bytes]:
    return [dumps({"role": "tool", "tool_call_id": call.id, "content": answer(call)}) for call in round_.calls]
