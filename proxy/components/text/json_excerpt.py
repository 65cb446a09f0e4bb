"""Shortens a JSON document so that it still parses. Each gap is a string that says what is missing."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from proxy.components.text.json_text import fields_of, items_of, object_of, quoted, unquoted
from proxy.components.text.lines import is_alarming, span

_DEEPEST = 8
_SMALLEST_SHARE = 200
_MOST_ALARMS = 3
_MUST_STAY = re.compile(
    r'FAIL(?:ED|URE)?\b|Traceback \(|diff --git |"exit_code":|"(?:status|state|outcome|conclusion)":"fail'
)
"""A value that holds a failing test, a diff or a command's result."""


def json_excerpt(document: str, room: int, *, cut: Callable[[str, int], str], note: Callable[[str], str]) -> str:
    """About `room` characters of a minified document. `cut` shortens a string, and `note` words a gap."""
    return _Excerpt(cut, note).of(document, room * 3 // 4, _DEEPEST)


@dataclass
class _Excerpt:
    cut: Callable[[str, int], str]
    note: Callable[[str], str]

    def of(self, value: str, room: int, depth: int) -> str:
        if len(value) <= max(room, _SMALLEST_SHARE):
            return value
        if depth and value[0] == "[":
            return self._array(items_of(value), room, depth)
        if depth and value[0] == "{" and (fields := fields_of(value)):
            return self._object(fields, room, depth)
        if value[0] == '"' and (text := unquoted(value)):
            shorter = self.cut(text, max(room, _SMALLEST_SHARE))
            return quoted(shorter) if len(shorter) < len(text) else value
        return value

    def _array(self, items: list[str], room: int, depth: int) -> str:
        count = max(2, min(room // _SMALLEST_SHARE, room * len(items) // sum(map(len, items))))
        indexes = range(len(items))
        kept = {*indexes[: count - count // 2], *indexes[-(count // 2) :]}
        kept.update(index for index in indexes if _MUST_STAY.search(items[index]))
        kept.update([index for index in indexes if index not in kept and is_alarming(items[index])][:_MOST_ALARMS])
        share = _share([len(items[index]) for index in kept], room)
        written, last = [], -1
        for index in sorted(kept):
            if index > last + 1:
                written.append(quoted(self.note(span("item", last + 2, index))))
            written.append(self.of(items[index], share, depth - 1))
            last = index
        return f"[{','.join(written)}]"

    def _object(self, fields: dict[str, str], room: int, depth: int) -> str:
        kept, spent = {}, 0
        for key, value in fields.items():
            spent += len(key) + 4 + min(len(value), _SMALLEST_SHARE)
            if spent <= max(room, 4 * _SMALLEST_SHARE) or _MUST_STAY.search(value):
                kept[key] = value
        share = _share(list(map(len, kept.values())), room - sum(map(len, kept)))
        written = {key: self.of(value, share, depth - 1) for key, value in kept.items()}
        if len(kept) < len(fields):
            written["…"] = quoted(self.note(f"{len(fields) - len(kept)} of {len(fields)} fields"))
        return object_of(written)


def _share(sizes: list[int], room: int) -> int:
    """What each large value may take, once the small ones have had all that they need."""
    for taken, size in enumerate(sorted(sizes)):
        if size > (share := room // (len(sizes) - taken)):
            return max(share, _SMALLEST_SHARE)
        room -= size
    return max(sizes, default=0)
