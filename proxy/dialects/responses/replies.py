"""Responses, whole and streamed."""

from proxy.calls import Call
from proxy.dialects import sse
from proxy.dialects.messages import call_from
from proxy.dialects.replies import Part, PartKind, Reply, Stream, of_type
from proxy.dialects.spans import Json
from proxy.dialects.usage import read_usage, updated
from proxy.markers import EXPAND_TOOL

UNFINISHED = ("queued", "in_progress")
_OPENING = ("response.created", "response.queued", "response.in_progress")
_CLOSING = ("response.completed", "response.incomplete", "response.failed")
_RUN_BY_THE_CLIENT = ("local_shell_call", "shell_call", "apply_patch_call", "computer_call", "mcp_approval_request")


def call_of(item: Json) -> Call | None:
    if item.get("type") == "function_call":
        return call_from(item.get("call_id"), item.get("name"), item.get("arguments"))
    if item.get("type") == "custom_tool_call":
        return Call(str(item.get("call_id")), str(item.get("name")), {"input": item.get("input")})
    return None


def kind_of(item: Json, hide: bool = False) -> PartKind:
    kind = item.get("type")
    if kind in ("function_call", "custom_tool_call", *_RUN_BY_THE_CLIENT) or item.get("execution") == "client":
        return "hidden" if hide and item.get("name") == EXPAND_TOOL else "call"
    return "thought" if kind == "reasoning" else "said"


def notice_item(notice: str) -> Json:
    content = [{"type": "output_text", "text": notice, "annotations": []}]
    return {"type": "message", "id": "msg_context_guru", "role": "assistant", "status": "completed", "content": content}


def read_reply(document: Json, hide: bool) -> Reply:
    parts = [Part(kind_of(item, hide), item, call_of(item)) for item in document.get("output") or []]
    status = "" if document.get("status") in UNFINISHED else str(document.get("status") or "")
    stop_reason = (document.get("incomplete_details") or {}).get("reason") or status
    if status == "completed" and any(part.kind == "call" for part in parts):
        stop_reason = "tool_calls"
    return Reply(
        document,
        parts,
        compacted=bool(of_type("compaction", document.get("output"))),
        stop_reason=str(stop_reason),
        wants_results=status == "completed",
        **vars(read_usage("responses", document.get("usage"), document)),
    )


class ResponseStream(Stream):
    _shown = 0
    _sequence = 0

    def start_round(self) -> None:
        super().start_round()
        self._response: Json = {}
        self._items: list[Json] = []
        self._deltas: list[str] = []
        self._shown_as: dict[int, int | None] = {}

    def forward(self, event: sse.Event) -> bytes:
        data = event.json()
        kind = data.get("type")
        if kind in (*_OPENING, *_CLOSING):
            usage = updated(self._response.get("usage"), data["response"].get("usage"))
            self._response = data["response"] | {"usage": usage or None}
        if isinstance(delta := data.get("delta"), str) and kind != "response.audio.delta":
            self._deltas.append(delta)
        self.failed |= kind in ("error", "response.failed")
        if kind in _CLOSING:
            self.ended = True
            self.closing.append(event)
            return b""
        if kind == "response.output_item.done":
            self._items.append(data["item"])
        # Some providers leave the index out; an item's events then follow one another.
        index = data.get("output_index", len(self._items) - (kind == "response.output_item.done"))
        if "item" in data and index not in self._shown_as:
            hidden = kind_of(data["item"], self.hide) == "hidden"
            self._shown_as[index] = None if hidden else self._shown
            self._shown += not hidden
            self.diverged |= hidden
        if not self.diverged or not kind:
            self._sequence = data.get("sequence_number", self._sequence) + 1
            return event.raw
        if kind in _OPENING or (kind != "error" and self._shown_as.get(index, index) is None):
            return b""
        return self._event(
            data | ({"output_index": self._shown_as.get(index, index)} if "output_index" in data else {})
        )

    def _event(self, data: Json) -> bytes:
        self._sequence += 1
        return sse.encode(data | {"sequence_number": self._sequence - 1})

    def document(self) -> Json:
        return self._response | {"output": self._items or self._response.get("output") or []}

    def generated(self) -> str:
        return "".join(self._deltas)

    def rewritten_closing(self, whole: Json, notice: str) -> bytes:
        events: list[Json] = []
        if notice:
            item = {"output_index": self._shown, "item": notice_item(notice)}
            events += [{"type": f"response.output_item.{step}"} | item for step in ("added", "done")]
        events += [event.json() | {"response": whole} for event in self.take_closing()]
        return b"".join(map(self._event, events))
