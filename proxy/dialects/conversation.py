"""A request body, read just far enough to find and recognise its parts."""

import hashlib
from functools import cached_property
from typing import TYPE_CHECKING, Any

from proxy.components.base import CHARACTERS_PER_TOKEN
from proxy.components.calls import Call
from proxy.dialects.memo import Memo
from proxy.dialects.messages import Message, lifetime_of
from proxy.dialects.preamble import System, Tools
from proxy.dialects.spans import Json, Span, Unparsable, items, loads, locate, members

if TYPE_CHECKING:
    from proxy.dialects.base import Dialect

MAX_MESSAGES = 100_000


class Conversation:
    """Raises `Unparsable` unless the body is a request of the dialect."""

    def __init__(self, dialect: "Dialect", body: bytes, memo: Memo) -> None:
        self.dialect, self.body = dialect, body
        self.fields = members(body)
        self.messages: list[Message] = []
        self.spans: list[Span] = []
        self.leads: dict[int, int] = {}
        """Where the thinking-only items before a message start. Clients drop those, so they have no index."""
        self.tools_span = self._list_span("tools")
        self.messages_span = self._list_span(dialect.messages_key)
        try:
            self._read_messages(memo)
            self.tools = memo.read(Tools, self._view(self.tools_span) if self.tools_span else b"[]")
            system = self.fields.get(dialect.system_key)
            self.system = memo.read(System, self._view(system) if system else b"[]")
            self.model = self.text("model")
        except (AttributeError, LookupError, TypeError, RecursionError):
            raise Unparsable("not a request of this API") from None

    def _list_span(self, name: str) -> Span | None:
        span = self.fields.get(name)
        return span if span and self.body.startswith(b"[", span[0]) else None

    def _view(self, span: Span) -> memoryview:
        return memoryview(self.body)[span[0] : span[1]]

    def _read_messages(self, memo: Memo) -> None:
        spans = items(self.body, self.messages_span) if self.messages_span else []
        if len(spans) > MAX_MESSAGES:
            raise Unparsable(f"more than {MAX_MESSAGES} messages")
        view, reader = memoryview(self.body), self.dialect.read_raw_message
        for span in spans:
            message = memo.read(reader, view[span[0] : span[1]])
            if message.role == "thinking":
                self.leads.setdefault(len(self.messages), span[0])
            elif message.role == "tools":
                self.tools_span = self.tools_span or locate(self.body, ["tools"], span)
            else:
                self.messages.append(message)
                self.spans.append(span)

    def value(self, name: str) -> Any:
        span = self.fields.get(name)
        return loads(self.body[span[0] : span[1]]) if span else None

    def text(self, name: str) -> str:
        return value if isinstance(value := self.value(name), str) else ""

    def block(self, name: str) -> Json:
        return value if isinstance(value := self.value(name), dict) else {}

    def raw(self, index: int) -> bytes:
        start, end = self.spans[index]
        return self.body[start:end]

    @cached_property
    def continues(self) -> str:
        """Names the history that the provider holds, when the request carries only what is new."""
        return str(self.value("previous_response_id") or self.value("conversation") or "")

    @cached_property
    def chain(self) -> list[bytes]:
        """`chain[n]` is the running hash of the first n messages."""
        link = hashlib.sha256(f"{self.dialect.name} {self.continues!a}".encode()).digest()
        return [link, *(link := hashlib.sha256(link + message.digest).digest() for message in self.messages)]

    @cached_property
    def replies(self) -> list[range]:
        """Each turn of the assistant's, which may be a run of messages."""
        runs: list[range] = []
        for index, message in enumerate(self.messages):
            if message.role == "assistant":
                start = runs.pop().start if runs and runs[-1].stop == index else index
                runs.append(range(start, index + 1))
        return runs

    @cached_property
    def message_marks(self) -> list[tuple[int, int]]:
        """The index and lifetime of each cache mark in the messages, the automatic one included."""
        marks = [(index, ttl) for index, message in enumerate(self.messages) for ttl in message.marks]
        automatic = self.value("cache_control")
        return [*marks, (len(self.messages) - 1, lifetime_of(automatic))] if automatic else marks

    @cached_property
    def marks(self) -> list[int]:
        """The lifetime of every cache mark, in prefix order."""
        return [*self.tools.marks, *self.system.marks, *(ttl for _, ttl in self.message_marks)]

    @property
    def preamble_estimate(self) -> int:
        return (len(self.tools.raw) + len(self.system.raw)) // CHARACTERS_PER_TOKEN

    def calls_by_message(self) -> list[dict[str, Call]]:
        """The calls that each message can answer: those of the latest turn, since ids may be reused."""
        found: list[dict[str, Call]] = []
        calls: dict[str, Call] = {}
        in_reply = False
        for message in self.messages:
            if message.role == "assistant":
                calls = (calls if in_reply else {}) | {call.id: call for call in message.calls}
            in_reply = message.role == "assistant"
            found.append(calls)
        return found
