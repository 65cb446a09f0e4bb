"""A request body, read just far enough to find and recognise its parts."""

import hashlib
from collections.abc import Hashable, Mapping
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from django.utils.functional import cached_property

from proxy.cachemodel.lifetimes import CacheLifetime, automatic_lifetime
from proxy.dialects.facts import CallFacts
from proxy.dialects.memo import Memo
from proxy.dialects.message_list import Messages
from proxy.dialects.messages import lifetime_of
from proxy.dialects.preamble import System, Tools
from proxy.dialects.spans import Json, Span, Unparsable, loads, locate
from proxy.dialects.transcripts import Transcripts
from proxy.tokens import CHARACTERS_PER_TOKEN

if TYPE_CHECKING:
    from proxy.dialects.base import Dialect

_OPENING_BYTES = 2048
_MAX_MARKS = 4
_USUALLY_CHANGED = 3
"""Messages at the end, by the cache mark that moves on."""
_IN_HISTORY = attrgetter("in_history")
Callers = Mapping[str, tuple[int, CallFacts]]
"""By the id of a call, the message that made it."""


class Conversation:
    """Raises `Unparsable` unless the body is a request of the dialect."""

    def __init__(
        self,
        dialect: "Dialect",
        body: bytes,
        memo: Memo,
        transcripts: Transcripts | None = None,
        in_path: Json | None = None,
        sender: Hashable = None,
    ) -> None:
        """`sender` is alike on a thread's requests, as far as is known without the body. It only saves time."""
        transcripts = transcripts or Transcripts()
        self.dialect, self.body, self._in_path = dialect, body, in_path or {}
        self.fields = transcripts.starts.members(sender, body)
        self.messages = Messages(body, dialect.read_raw_message)
        self.facts, self.spans, self.raw = self.messages.facts, self.messages.spans, self.messages.raw
        self.leads: dict[int, int] = {}
        """Where the thinking-only items before a message start. Clients drop those, so they have no index."""
        self.tools_span = self._list_span("tools")
        self.messages_span = self._list_span(dialect.messages_key)
        try:
            system = self.fields.get(dialect.system_key)
            self.system = memo.read(System, self._view(system) if system else b"[]")
            self._read_messages(transcripts)
            self.tools = memo.read(Tools, self._view(self.tools_span) if self.tools_span else b"[]")
            self.asked_model: str = self._in_path.get("model") or self.text("model")
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
            raise Unparsable("not a request of this API") from None
        self.model, self.model_is_known = self.asked_model, True
        """The model that `asked_model` stands for. They differ on a cloud."""
        if settled := self.spans[-_USUALLY_CHANGED - 1 : -_USUALLY_CHANGED]:
            transcripts.starts.remember(sender, body, self.fields, dialect.messages_key, settled[0][1])

    def _list_span(self, name: str) -> Span | None:
        span = self.fields.get(name)
        return span if span and self.body.startswith(b"[", span[0]) else None

    def _view(self, span: Span) -> memoryview:
        return memoryview(self.body)[span[0] : span[1]]

    def _read_messages(self, transcripts: Transcripts) -> None:
        offset = self.messages_span[0] if self.messages_span else 0
        raw = self._view(self.messages_span) if self.messages_span else memoryview(b"[]")
        seed = hashlib.sha256(f"{self.dialect.name} {self.continues!a}".encode()).digest()
        hints = (self.body[slice(*self.fields.get(name, (0, 0)))] for name in ("metadata", "prompt_cache_key"))
        thread = hash((*hints, self.system.checksums[0], bytes(raw[:_OPENING_BYTES])))
        transcript, parsed = transcripts.read(thread, raw, self.dialect.read_raw_message, seed)
        self.chain = transcript.links[:1]
        """`chain[n]` is the running hash of the first n messages."""
        if all(map(_IN_HISTORY, transcript.items)):
            # The usual case needs no loop in Python.
            self.facts += transcript.items
            self.spans += zip(map(offset.__add__, transcript.starts), map(offset.__add__, transcript.ends), strict=True)
            self.chain, self.messages.parsed = transcript.links, parsed
            return
        found = zip(transcript.items, transcript.starts, transcript.ends, transcript.links[1:], strict=True)
        for position, (facts, start, end, link) in enumerate(found):
            if facts.in_history:
                if position in parsed:
                    self.messages.parsed[len(self.facts)] = parsed[position]
                self.facts.append(facts)
                self.spans.append((offset + start, offset + end))
                self.chain.append(link)
            elif facts.role == "thinking":
                self.leads.setdefault(len(self.facts), offset + start)
            else:
                self.tools_span = self.tools_span or locate(self.body, ["tools"], (offset + start, offset + end))

    def value(self, name: str) -> Any:
        span = self.fields.get(name)
        return loads(self.body[span[0] : span[1]]) if span else self._in_path.get(name)

    def text(self, name: str) -> str:
        return value if isinstance(value := self.value(name), str) else ""

    def block(self, name: str) -> Json:
        return value if isinstance(value := self.value(name), dict) else {}

    @cached_property
    def continues(self) -> str:
        """Names the history that the provider holds, when the request carries only what is new."""
        return str(self.value("previous_response_id") or self.value("conversation") or "")

    @cached_property
    def replies(self) -> list[range]:
        """Each turn of the assistant's, which may be a run of messages."""
        runs: list[range] = []
        for index, message in enumerate(self.facts):
            if message.role == "assistant":
                start = runs.pop().start if runs and runs[-1].stop == index else index
                runs.append(range(start, index + 1))
        return runs

    @cached_property
    def message_marks(self) -> list[tuple[int, int]]:
        """The index and lifetime of each cache mark in the messages, the automatic one included."""
        marks = [(index, ttl) for index, message in enumerate(self.facts) if message.marks for ttl in message.marks]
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

    @cached_property
    def callers(self) -> list[Callers]:
        """The calls that each message can answer: those of the latest turn, since ids may be reused."""
        found: list[Callers] = []
        calls: dict[str, tuple[int, CallFacts]] = {}
        in_reply = False
        for index, message in enumerate(self.facts):
            if message.role == "assistant":
                calls = calls if in_reply else {}
                for call in message.calls:
                    calls[call.id] = index, call
            in_reply = message.role == "assistant"
            # On the Responses API a result, too, can say that it is for a program.
            found.append({} if message.by_program and not in_reply else calls)
        return found
