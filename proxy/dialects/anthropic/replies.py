"""Anthropic's replies, whole and streamed."""

from collections import defaultdict

from proxy.dialects import sse
from proxy.dialects.messages import call_from
from proxy.dialects.replies import Part, PartKind, Pass, Reply, Stream, count, of_type, tariff_of
from proxy.dialects.spans import Json
from proxy.markers import EXPAND_TOOL
from proxy.usage import Usage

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
    fallback = next((str(step.get("model") or "") for step in of_type("fallback_", usage.get("iterations"))), "")
    first, *others = _passes(usage, fallback)
    management = document.get("context_management")
    cleared = of_type("clear_tool_uses", management.get("applied_edits") if isinstance(management, dict) else None)
    return Reply(
        document,
        [_part(block, hide) for block in document.get("content") or []],
        first.usage if others or first.usage != Usage() else None,
        others,
        fallback,
        compacted=bool(of_type("compaction", usage.get("iterations"))),
        cleared_results=sum(count(edit, "cleared_tool_uses") for edit in cleared),
        stop_reason=str(document.get("stop_reason") or ""),
        wants_results=document.get("stop_reason") == "tool_use",
        tariff=tariff_of(usage),
    )


def _passes(totals: Json, fallback: str) -> list[Pass]:
    """First the one in which the answering model read the prompt. The totals cover no other model, nor a compaction."""
    passes: list[Pass] = []
    own: list[int] = []
    for step in of_type("", totals.get("iterations")):
        sampled, named = step.get("type") in ("message", "fallback_message"), str(step.get("model") or "")
        model = "" if sampled and not fallback else named
        own += [len(passes)] if sampled and model == fallback else []
        lifetimes = step.get("cache_creation") or totals.get("cache_creation")
        passes.append(Pass(model, _usage(step | {"cache_creation": lifetimes})))
    first = passes.pop(own[0]) if own else None
    return [first if first and (fallback or len(own) > 1) else Pass(fallback, _usage(totals)), *passes]


def _part(block: Json, hide: bool) -> Part:
    call = call_from(block["id"], block["name"], block.get("input")) if block.get("type") == "tool_use" else None
    return Part(kind_of(block, hide), block, call)


def _usage(usage: Json) -> Usage:
    fresh, read, written, output = (count(usage, tier) for tier in _TIERS)
    return Usage(
        fresh, read, written, min(written, count(usage, "cache_creation", "ephemeral_1h_input_tokens")), output
    )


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
        match data.get("type"):
            case "message_start":
                self._message = data["message"]
                return event.raw if self.round == 1 else b""
            case "content_block_start" | "content_block_delta" | "content_block_stop":
                self._collect(data)
                index = self._shown_as.get(data["index"], data["index"])
                if index is None:
                    return b""
                return event.raw if index == data["index"] else sse.encode(data | {"index": index})
            case "message_delta":
                reported = {name: value for name, value in (data.get("usage") or {}).items() if value is not None}
                self._message |= data["delta"] | {"usage": (self._message.get("usage") or {}) | reported}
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
