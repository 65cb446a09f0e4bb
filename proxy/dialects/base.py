"""What each wire format must be able to do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from proxy.dialects.conversation import Conversation
from proxy.dialects.draft import Draft
from proxy.dialects.messages import Message
from proxy.dialects.replies import Part, Reply, Stream
from proxy.dialects.rounds import Answerer, Position, Round
from proxy.dialects.spans import Json, dumps, loads, with_item, with_member
from proxy.outcome import Parameters

Provider = Literal["anthropic", "openai"]


class Dialect(ABC):
    name: Literal["anthropic", "chat", "responses"]
    provider: Provider
    path: str
    messages_key = "messages"
    system_key = ""
    expand_tool: bytes
    takes_new_edits = True
    signs_thinking = False
    takes_cache_marks = False
    """The provider caches only up to a mark."""
    one_message_a_reply = False
    """If so, several of the assistant's messages in a row may be a paused reply and its continuations."""

    # Requests

    @abstractmethod
    def read_message(self, value: Json) -> Message:
        """May change `value`."""

    def read_raw_message(self, raw: bytes) -> Message:
        return self.read_message(loads(raw))

    def parameters(self, conversation: Conversation) -> Parameters:
        def number(*names: str) -> float | None:
            values = map(conversation.value, names)
            return next((v for v in values if isinstance(v, int | float) and 0 <= v < 1 << 31), None)

        limit = number("max_tokens", "max_completion_tokens", "max_output_tokens")
        marked = {index for index, _ in conversation.message_marks}
        common = Parameters(
            temperature=number("temperature"),
            top_p=number("top_p"),
            max_tokens=None if limit is None else int(limit),
            stream=conversation.value("stream") is True,
            tool_choice=self.tool_choice(conversation),
            tools=len(conversation.tools.declared),
            system_blocks=len(conversation.system.blocks),
            cache_bp_tools=len(conversation.tools.marks),
            cache_bp_system=len(conversation.system.marks),
            cache_bp_messages=len(marked),
            cache_bp_blocks=len(conversation.message_marks),
        )
        return self.with_reasoning(common, conversation)

    def with_reasoning(self, parameters: Parameters, conversation: Conversation) -> Parameters:
        effort = conversation.text("reasoning_effort") or conversation.block("reasoning").get("effort") or ""
        return replace(parameters, reasoning_effort=str(effort))

    def tool_choice(self, conversation: Conversation) -> str:
        return conversation.text("tool_choice") or str(conversation.block("tool_choice").get("type", ""))

    def is_left_alone(self, conversation: Conversation) -> bool:
        """Whether the request must go upstream as it came."""
        return False

    def asks_for_compaction(self, conversation: Conversation) -> bool:
        return False

    def compacts_at(self, conversation: Conversation) -> int | None:
        """The prompt size at which the request has the provider compact it."""
        return None

    def can_hide_rounds(self, conversation: Conversation) -> bool:
        """Whether a call of the recovery tool could be answered without the client."""
        return bool(conversation.tools.declared and conversation.messages)

    def with_expand_tool(self, tools: bytes) -> bytes:
        return with_item(tools, self.expand_tool)

    def asking_for_usage(self, conversation: Conversation, body: bytes) -> bytes:
        """The very same body, unless its reply would come without usage."""
        return body

    def user_message(self, text: str) -> bytes:
        return dumps({"role": "user", "content": text})

    # Pings

    def ping_output_limit(self, conversation: Conversation) -> int | None:
        """The fewest output tokens that a repeat may ask for, with no other setting changed. None if it cannot be."""
        return None

    def ping_body(self, body: bytes, limit: int) -> bytes:
        return with_member(with_member(body, "max_tokens", b"%d" % limit), "stream", b"false")

    # Hidden rounds

    def advance(self, position: Position, part: Part) -> Position:
        return Position(position.said + (part.kind in ("said", "call")), position.thoughts + (part.kind == "thought"))

    @abstractmethod
    def follow_up(self, draft: Draft, reply: Reply, round_: Round, answer: Answerer) -> None:
        """Appends a reply that holds only hidden calls, and their answers."""

    @abstractmethod
    def restore(self, draft: Draft, turn: range, rounds: Sequence[Round], answer: Answerer) -> None:
        """Turns an assistant turn of the client's back into the messages that the provider saw."""

    # Replies

    @abstractmethod
    def read_reply(self, document: Json, *, hide: bool = False) -> Reply: ...

    @abstractmethod
    def join(self, replies: Sequence[Reply], notice: str) -> Json:
        """One reply without the hidden calls. Its usage is the last round's, which tells the size of the context."""

    @abstractmethod
    def as_history(self, document: Json) -> list[Json]:
        """The messages that a client keeps of a reply."""

    @abstractmethod
    def stream(self, *, hide: bool) -> Stream: ...

    def error(self, kind: str, message: str, **more: object) -> Json:
        return {"error": {"message": message, "type": kind, "param": None, "code": kind, **more}}

    def refuses_signature(self, status: int, body: bytes) -> bool:
        """Whether the provider found that what stands before some thinking has changed."""
        return False

    @abstractmethod
    def error_event(self, error: Json) -> bytes:
        """An error body, as the last event of a stream."""
