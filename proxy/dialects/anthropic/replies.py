"""Anthropic's replies, whole and streamed."""

from collections import defaultdict

from proxy.dialects import sse
from proxy.dialects.messages import call_from
from proxy.dialects.replies import Part, PartKind, Reply, Stream, count, of_type
from proxy.dialects.spans import Json
from proxy.dialects.usage import read_usage, updated
from proxy.markers import EXPAND_TOOL

THINKING = ("thinking", "redacted_thinking")
_TIERS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")


def kind_of(block: Json, hide: bool = False) -> PartKind:
    if block.get("type") in THINKING:
        return "thought"
    if block.get("type") == "tool_use":
        return "hidden" if hide and block.get("name") == EXPAND_TOOL else "call"
    return "blank" if block.get("type") == "text" and not str(block.get("text", "")).strip() else "said"


def read_reply(document: Json, hide: bool) -> Reply:
    usage = document.get("usage") or {}
    management = document.get("context_management")
    cleared = of_type("clear_tool_uses", management.get("applied_edits") if isinstance(management, dict) else None)
    return Reply(
        document,
        [_part(block, hide) for block in document.get("content") or []],
        compacted=bool(of_type("compaction", usage.get("iterations"))),
        cleared_results=sum(count(edit, "cleared_tool_uses") for edit in cleared),
        stop_reason=str(document.get("stop_reason") or ""),
        wants_results=document.get("stop_reason") == "tool_use",
        **vars(read_usage("anthropic", usage)),
    )


def _part(block: Json, hide: bool) -> Part:
    call = call_from(block["id"], block["name"], block.get("input")) if block.get("type") == "tool_use" else None
    return Part(kind_of(block, hide), block, call)


class MessageStream(Stream):
    _shown = 0

    def start_round(self) -> None:
        super().start_round()
        self._message: Json = {}
        self._blocks: dict[int, Json] = {}
        self._deltas: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        self._shown_as: dict[int, int | None] = {}

    def forward(self, event: sse.Event) -> bytes:
        data = event.json()
        if data.get("usage"):
            self._message["usage"] = updated(self._message.get("usage"), data["usage"])
        match data.get("type"):
            case "message_start":
                self._message = dict(data["message"])
                return event.raw if self.round == 1 else b""
            case "content_block_start" | "content_block_delta" | "content_block_stop":
                self._collect(data)
                index = self._shown_as.get(data["index"], data["index"])
                if index is None:
                    return b""
                return event.raw if index == data["index"] else sse.encode(data | {"index": index})
            case "message_delta":
                self._message |= data.get("delta") or {}
                if management := data.get("context_management"):
                    self._message["context_management"] = management
                if not self.diverged:
                    return event.raw
            case "message_stop":
                self.ended = True
            case "error":
                self.failed = True
                return event.raw
            case _:
                return event.raw
        self.closing.append(event)
        return b""

    def _collect(self, data: Json) -> None:
        index = data["index"]
        if block := data.get("content_block"):
            hidden = kind_of(block, self.hide) == "hidden"
            self._blocks[index] = block
            self._shown_as[index] = None if hidden else self._shown if self.diverged else index
            self._shown += not hidden
            self.diverged |= hidden
        for name, value in data.get("delta", {}).items():
            if name == "citation":
                self._blocks[index]["citations"] = [*(self._blocks[index].get("citations") or []), value]
            elif name != "type" and isinstance(value, str):
                self._deltas[index, name].append(value)
        if data.get("incomplete") and self._blocks.pop(index, None):
            # Clients drop such a block, and the next one takes its index.
            self._shown -= self._shown_as[index] is not None
            self._deltas = defaultdict(list, {key: texts for key, texts in self._deltas.items() if key[0] != index})

    def document(self) -> Json:
        blocks = {index: dict(block) for index, block in self._blocks.items()}
        for (index, name), fragments in self._deltas.items():
            block, text = blocks.get(index, {}), "".join(fragments)
            if name != "partial_json":
                block[name] = (block.get(name) or "") + text
            elif text:
                block["input"] = call_from("", "", text).input
        return self._message | {"content": list(blocks.values())}

    def generated(self) -> str:
        return "".join("".join(texts) for (_, name), texts in self._deltas.items() if name != "signature")

    def rewritten_closing(self, whole: Json, notice: str) -> bytes:
        events: list[Json] = []
        if notice:
            events += [
                {"type": "content_block_start", "index": self._shown, "content_block": {"type": "text", "text": ""}},
                {"type": "content_block_delta", "index": self._shown, "delta": {"type": "text_delta", "text": notice}},
                {"type": "content_block_stop", "index": self._shown},
            ]
        # These counts overwrite those of message_start, which were the first round's.
        usage = {tier: count(whole, "usage", tier) for tier in _TIERS}
        for data in (event.json() for event in self.take_closing()):
            if data["type"] == "message_delta":
                data["delta"]["stop_reason"] = whole.get("stop_reason")
                data["usage"] = (data.get("usage") or {}) | usage
            events.append(data)
        return b"".join(map(sse.encode, events))
