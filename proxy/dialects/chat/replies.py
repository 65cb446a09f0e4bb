"""Chat completions, whole and streamed."""

from proxy.components.calls import Call
from proxy.dialects import sse
from proxy.dialects.messages import call_from
from proxy.dialects.replies import Part, Reply, Stream
from proxy.dialects.spans import Json
from proxy.dialects.usage import read_usage
from proxy.markers import EXPAND_TOOL


def first_choice(document: Json) -> Json:
    return next((choice for choice in document.get("choices") or [] if not choice.get("index")), {})


def call_of(call: Json) -> Call:
    target = call.get("function") or call.get("custom") or {}
    return call_from(call.get("id"), target.get("name"), target.get("arguments", target.get("input")))


def read_reply(document: Json, hide: bool) -> Reply:
    choice = first_choice(document)
    message = choice.get("message") or {}
    parts = [Part("said", {"text": text})] if isinstance(text := message.get("content"), str) else []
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
        self._text: list[str] = []
        self._calls: dict[int, Json] = {}
        self._shown_as: dict[int, int] = {}
        self._finish_reason: object = None

    def forward(self, event: sse.Event) -> bytes:
        if event.data == b"[DONE]":
            self.ended = True
            self.closing.append(event)
            return b""
        chunk = event.json()
        if "choices" not in chunk:
            self.failed |= "error" in chunk
            return event.raw
        self._id = self._id or chunk.get("id")
        self._fields |= {name: value for name, value in chunk.items() if value is not None}
        choice = first_choice(chunk)
        delta = choice.get("delta") or {}
        self._text.append(delta.get("content") or "")
        self._finish_reason = choice.get("finish_reason") or self._finish_reason
        shown = [visible for fragment in delta.get("tool_calls") or [] if (visible := self._collect(fragment))]
        if not self.diverged:
            return event.raw
        # The finish reason and the usage are sent when the last round ends.
        hidden_fields = ("tool_calls", "role") if self.round > 1 else ("tool_calls",)
        delta = {name: value for name, value in delta.items() if value is not None and name not in hidden_fields}
        return self._chunk(delta | ({"tool_calls": shown} if shown else {})) if delta or shown else b""

    def _collect(self, fragment: Json) -> Json | None:
        """Returns the fragment as the client is to see it."""
        index, kind = fragment.get("index", 0), "custom" if fragment.get("custom") else "function"
        target = fragment.get(kind) or {}
        if index not in self._calls:
            self._calls[index] = {"id": fragment.get("id"), "type": kind, kind: {}}
            if self.hide and target.get("name") == EXPAND_TOOL:
                self.diverged = True
            else:
                self._shown_as[index] = len(self._shown_as) if self.diverged else index
        whole = self._calls[index].setdefault(kind, {})
        for name, piece in target.items():
            whole[name] = whole.get(name, "") + (piece or "")
        return fragment | {"index": self._shown_as[index]} if index in self._shown_as else None

    def _chunk(self, delta: Json, finish_reason: object = None) -> bytes:
        return self._event({"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})

    def _event(self, fields: Json) -> bytes:
        common = {name: value for name, value in self._fields.items() if name != "usage"}
        return sse.encode(common | {"id": self._id} | fields, named=False)

    def document(self) -> Json:
        message = {"role": "assistant", "content": "".join(self._text), "tool_calls": list(self._calls.values())}
        return self._fields | {"choices": [{"index": 0, "message": message, "finish_reason": self._finish_reason}]}

    def rewritten_closing(self, whole: Json, notice: str) -> bytes:
        text = self._chunk({"content": notice}) if notice else b""
        usage = self._event({"choices": [], "usage": whole["usage"]}) if whole.get("usage") else b""
        return text + self._chunk({}, first_choice(whole)["finish_reason"]) + usage + self.held()
