"""Chat completions, whole and streamed."""

from proxy.calls import Call
from proxy.dialects import sse
from proxy.dialects.chat.calls import StreamedCall, collect
from proxy.dialects.messages import call_from
from proxy.dialects.replies import Part, Reply, Stream, of_type
from proxy.dialects.spans import Json
from proxy.dialects.usage import read_usage, updated
from proxy.markers import EXPAND_TOOL


def first_choice(document: Json) -> Json:
    return next((choice for choice in document.get("choices") or [] if not choice.get("index")), {})


def call_of(call: Json) -> Call:
    target = call.get("function") or call.get("custom") or {}
    return call_from(call.get("id"), target.get("name"), target.get("arguments", target.get("input")))


def text_of(content: object) -> str:
    """Mistral's reasoning models give a list of parts, some of which are thinking."""
    return content if isinstance(content, str) else "".join(part.get("text") or "" for part in of_type("text", content))


def read_reply(document: Json, hide: bool) -> Reply:
    choice = first_choice(document)
    message = choice.get("message") or {}
    parts = [] if message.get("content") is None else [Part("said", {"text": text_of(message["content"])})]
    for value in message.get("tool_calls") or []:
        call = call_of(value)
        parts.append(Part("hidden" if hide and call.name == EXPAND_TOOL else "call", value, call))
    stop_reason = str(choice.get("finish_reason") or "")
    billed = read_usage("chat", document.get("usage"), document)
    wants_results = stop_reason in ("tool_calls", "stop")
    return Reply(document, parts, stop_reason=stop_reason, wants_results=wants_results, **vars(billed))


class ChunkStream(Stream):
    _id: object = None

    def start_round(self) -> None:
        super().start_round()
        self._fields: Json = {}
        self._usage: Json = {}
        self._text: list[str] = []
        self._thoughts: list[str] = []
        self._calls: list[StreamedCall] = []
        self._waiting: list[tuple[sse.Event, Json, list[tuple[StreamedCall, Json]]]] = []
        """Each event with its delta and its fragments of calls, while a call may yet turn out to be hidden."""
        self._finish_reason: object = None

    def forward(self, event: sse.Event) -> bytes:
        if event.data == b"[DONE]":
            self.ended = True
            self.closing.append(event)
            return self._release()
        chunk = event.json()
        self.failed |= bool(chunk.get("error"))
        if self.failed or not ("choices" in chunk or chunk.get("usage")):
            self._usage = updated(self._usage, chunk.get("usage"))
            return self._release() + event.raw if self.failed else event.raw
        choice = first_choice(chunk)
        delta = choice.get("delta") or {}
        self._take(chunk, choice, delta)
        if self.hides_usage and _is_only_usage(chunk):
            return b""
        fragments = [(collect(self._calls, fragment), fragment) for fragment in delta.get("tool_calls") or []]
        self._waiting.append((event, delta, fragments))
        undecided = self.hide and not self._finish_reason and any(call.may_become_recovery for call in self._calls)
        return b"" if undecided else self._release()

    def _take(self, chunk: Json, choice: Json, delta: Json) -> None:
        self._id = self._id or chunk.get("id")
        self._fields |= {name: value for name, value in chunk.items() if value is not None and name != "usage"}
        # Moonshot puts the usage in the choice, and Groq in a field of its own.
        for place in (chunk.get("x_groq"), choice, chunk):
            if isinstance(place, dict) and place.get("usage"):
                self._usage = updated(self._usage, place["usage"])
        self._text.append(text_of(delta.get("content")))
        self._thoughts += [text_of(part.get("thinking")) for part in of_type("thinking", delta.get("content"))]
        self._thoughts.append(text_of(delta.get("reasoning_content") or delta.get("reasoning")))
        self._finish_reason = choice.get("finish_reason") or self._finish_reason

    def _release(self) -> bytes:
        waiting, self._waiting = self._waiting, []
        self.diverged |= any(map(self._is_hidden, self._calls))
        return b"".join(self._shown(*each) for each in waiting)

    def _is_hidden(self, call: StreamedCall) -> bool:
        return self.hide and call.name == EXPAND_TOOL

    def _shown(self, event: sse.Event, delta: Json, fragments: list[tuple[StreamedCall, Json]]) -> bytes:
        shown = [fragment | {"index": self._number(call)} for call, fragment in fragments if not self._is_hidden(call)]
        if not self.diverged:
            return event.raw
        # The finish reason and the usage are sent when the last round ends.
        hidden_fields = ("tool_calls", "role") if self.round > 1 else ("tool_calls",)
        delta = {name: value for name, value in delta.items() if value is not None and name not in hidden_fields}
        return self._chunk(delta | ({"tool_calls": shown} if shown else {})) if delta or shown else b""

    def _number(self, call: StreamedCall) -> int:
        """The call's index for the client, which leaves no gap for a hidden one."""
        if call.shown_as is None:
            following = max((each.shown_as + 1 for each in self._calls if each.shown_as is not None), default=0)
            call.shown_as = call.index if isinstance(call.index, int) and not self.diverged else following
        return call.shown_as

    def _chunk(self, delta: Json, finish_reason: object = None) -> bytes:
        return self._event({"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})

    def _event(self, fields: Json) -> bytes:
        return sse.encode(self._fields | {"id": self._id} | fields, named=False)

    def document(self) -> Json:
        calls = [call.whole() for call in self._calls]
        message = {"role": "assistant", "content": "".join(self._text), "tool_calls": calls}
        choice = {"index": 0, "message": message, "finish_reason": self._finish_reason}
        return self._fields | {"choices": [choice], "usage": self._usage}

    def generated(self) -> str:
        return "".join([*self._thoughts, *self._text, *(piece for call in self._calls for piece in call.pieces)])

    def held(self) -> bytes:
        return self._release() + super().held()

    def rewritten_closing(self, whole: Json, notice: str) -> bytes:
        text = self._chunk({"content": notice}) if notice else b""
        usage = (
            self._event({"choices": [], "usage": whole["usage"]}) if whole["usage"] and not self.hides_usage else b""
        )
        return text + self._chunk({}, first_choice(whole)["finish_reason"]) + usage + self.held()


def _is_only_usage(chunk: Json) -> bool:
    """OpenAI gives that chunk no choice, and LiteLLM an empty one."""
    choices = chunk.get("choices") or []
    says_more = any(each.get("finish_reason") or any((each.get("delta") or {}).values()) for each in choices)
    return bool(chunk.get("usage")) and not says_more
