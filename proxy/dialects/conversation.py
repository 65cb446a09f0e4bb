"""A request body, read just far enough to find and recognise its parts."""

import hashlib
from typing import TYPE_CHECKING, Any

from django.utils.functional import cached_property

from proxy.cachemodel.lifetimes import CacheLifetime, automatic_lifetime
from proxy.calls import Call
from proxy.dialects.memo import Memo
from proxy.dialects.messages import Message, lifetime_of
from proxy.dialects.preamble import System, Tools
from proxy.dialects.spans import Json, Span, Unparsable, loads, locate, members
from proxy.dialects.transcripts import Transcripts
from proxy.tokens import CHARACTERS_PER_TOKEN

if TYPE_CHECKING:
    from proxy.dialects.base import Dialect

_OPENING_BYTES = 2048
_MAX_MARKS = 4


class Conversation:
    """Raises `Unparsable` unless the body is a request of the dialect."""

    def __init__(
        self,
        dialect: "Dialect",
        body: bytes,
        memo: Memo,
        transcripts: Transcripts | None = None,
        in_path: Json | None = None,
    ) -> None:
        self.dialect, self.body, self._in_path = dialect, body, in_path or {}
        self.fields = members(body)
        self.messages: list[Message] = []
        self.spans: list[Span] = []
        self.leads: dict[int, int] = {}
        """Where the thinking-only items before a message start. Clients drop those, so they have no index."""
        self.tools_span = self._list_span("tools")
        self.messages_span = self._list_span(dialect.messages_key)
        try:
            system = self.fields.get(dialect.system_key)
            self.system = memo.read(System, self._view(system) if system else b"[]")
            self._read_messages(transcripts or Transcripts(memo))
            self.tools = memo.read(Tools, self._view(self.tools_span) if self.tools_span else b"[]")
            self.asked_model: str = self._in_path.get("model") or self.text("model")
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
            raise Unparsable("not a request of this API") from None
        self.model, self.model_is_known = self.asked_model, True
        """The model that `asked_model` stands for. They differ on a cloud."""

    def _list_span(self, name: str) -> Span | None:
        span = self.fields.get(name)
        return span if span and self.body.startswith(b"[", span[0]) else None

    def _view(self, span: Span) -> memoryview:
        return memoryview(self.body)[span[0] : span[1]]

    def _read_messages(self, transcripts: Transcripts) -> None:
        offset, end = self.messages_span or (0, 0)
        raw, seed = self.body[offset:end] or b"[]", f"{self.dialect.name} {self.continues!a}".encode()
        hints = (self.body[slice(*self.fields.get(name, (0, 0)))] for name in ("metadata", "prompt_cache_key"))
        thread = hash((*hints, self.system.checksums, raw[:_OPENING_BYTES]))
        transcript = transcripts.read(thread, raw, self.dialect.read_raw_message, hashlib.sha256(seed).digest())
        self.chain = transcript.links[:1]
        """`chain[n]` is the running hash of the first n messages."""
        for message, (start, end), link in zip(transcript.items, transcript.spans, transcript.links[1:], strict=True):
            if message.in_history:
                self.messages.append(message)
                self.spans.append((offset + start, offset + end))
                self.chain.append(link)
            elif message.role == "thinking":
                self.leads.setdefault(len(self.messages), offset + start)
            else:
                self.tools_span = self.tools_span or locate(self.body, ["tools"], (offset + start, offset + end))

    def value(self, name: str) -> Any:
        span = self.fields.get(name)
        return loads(self.body[span[0] : span[1]]) if span else self._in_path.get(name)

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
        marks = [(index, ttl) for index, message in enumerate(self.messages) if message.marks for ttl in message.marks]
        automatic = self.value("cache_control")
        return [*marks, (len(self.messages) - 1, lifetime_of(automatic))] if automatic else marks

    @cached_property
    def marks(self) -> list[int]:
        """The lifetime of every cache mark, in prefix order."""
        return [*self.tools.marks, *self.system.marks, *(ttl for _, ttl in self.message_marks)]

    @property
    def spare_marks(self) -> int:
        """How many cache marks we may add."""
        return max(0, _MAX_MARKS - len(self.marks)) if self.dialect.takes_cache_marks else 0

    @cached_property
    def cache_lifetime(self) -> CacheLifetime:
        """As the client asked for it."""
        if self.dialect.takes_cache_marks or self.marks:
            return CacheLifetime(self.marks[-1] if self.marks else 0, max(self.marks, default=0), explicit=True)
        return automatic_lifetime(self.model, extended=self.block("prompt_cache_options").get("ttl") == "12h")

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
                calls = calls if in_reply else {}
                calls |= message.calls_by_id
            in_reply = message.role == "assistant"
            # On the Responses API a result, too, can say that it is for a program.
            found.append({} if message.by_program and not in_reply else calls)
        return found
