"""Puts streamed tool calls together. Providers number their fragments, give them all one number, or give none."""

from dataclasses import dataclass, field

from proxy.dialects.spans import Json, Unparsable, dumps, loads
from proxy.markers import EXPAND_TOOL


@dataclass
class StreamedCall:
    index: object
    kind: str
    id: object = None
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    others: Json = field(default_factory=dict)
    """Such as Gemini's thought signature, which it wants back."""
    shown_as: int | None = None

    @property
    def may_become_recovery(self) -> bool:
        """Its name has not come yet, or not all of it."""
        return self.name != EXPAND_TOOL and EXPAND_TOOL.startswith(self.name) and not (self.name and self.pieces)

    def is_followed_by(self, call_id: object, name: str, piece: str) -> bool:
        """Whether this fragment starts another call. Some providers repeat the name, or renew the id, in each one."""
        if not (name and self.name):
            return False
        if call_id and self.id and call_id != self.id:
            return True
        return bool(piece or name != self.name) and _is_object("".join(self.pieces))

    def whole(self) -> Json:
        target = {"name": self.name, "input" if self.kind == "custom" else "arguments": "".join(self.pieces)}
        return self.others | {"id": self.id, "type": self.kind, self.kind: target}


def collect(calls: list[StreamedCall], fragment: Json) -> StreamedCall:
    """Adds the fragment to the call that it belongs to, and returns that call."""
    index, call_id = fragment.get("index"), fragment.get("id")
    kind = "custom" if fragment.get("custom") else "function"
    target = fragment.get(kind) or {}
    name, piece = str(target.get("name") or ""), target.get("arguments") or target.get("input") or ""
    piece = piece if isinstance(piece, str) else dumps(piece).decode()
    open_calls = [call for call in reversed(calls) if index is None or call.index == index]
    call = next((each for each in open_calls if call_id and each.id == call_id), next(iter(open_calls), None))
    if call is None or call.is_followed_by(call_id, name, piece):
        calls.append(call := StreamedCall(index, kind))
    call.id = call.id or call_id
    call.name += name if name != call.name else ""
    call.pieces += [piece] if piece else []
    call.others |= {key: value for key, value in fragment.items() if value and key not in ("index", kind)}
    return call


def _is_object(text: str) -> bool:
    try:
        return text.rstrip().endswith("}") and isinstance(loads(text.encode(errors="replace")), dict)
    except Unparsable:
        return False
