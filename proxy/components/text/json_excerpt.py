"""Shortens a JSON document so that it still parses. Each gap is a string that says what is missing."""

from proxy.components.text.json_text import fields_of, items_of, object_of, quoted, unquoted
from proxy.components.text.lines import is_alarming, span

_DEEPEST = 8
_SMALLEST_SHARE = 200
_MOST_ALARMS = 3


def json_excerpt(document: str, room: int, way_back: str) -> str:
    """About `room` characters of a minified document."""
    return _Excerpt(way_back).of(document, room * 3 // 4, _DEEPEST)


class _Excerpt:
    def __init__(self, way_back: str) -> None:
        self._ending = f"; {way_back}"

    def of(self, value: str, room: int, depth: int) -> str:
        if len(value) <= max(room, _SMALLEST_SHARE):
            return value
        if depth and value[0] == "[":
            return self._array(items_of(value), room, depth)
        if depth and value[0] == "{" and (fields := fields_of(value)):
            return self._object(fields, room, depth)
        text = (value[0] == '"' and unquoted(value)) or value
        # Escapes make the written form longer than the text.
        end = max(1, room * len(text) // len(value) // 2)
        return quoted(text[:end] + self._gap(span("character", end + 1, len(text) - end)) + text[-end:])

    def _gap(self, what: str) -> str:
        ending, self._ending = self._ending, ""
        return f"[{what} left out{ending}]"

    def _array(self, items: list[str], room: int, depth: int) -> str:
        count = max(2, min(room // _SMALLEST_SHARE, room * len(items) // sum(map(len, items))))
        indexes = range(len(items))
        kept = {*indexes[: count - count // 2], *indexes[-(count // 2) :]}
        kept.update([index for index in indexes if index not in kept and is_alarming(items[index])][:_MOST_ALARMS])
        share = _share([len(items[index]) for index in kept], room)
        written, last = [], -1
        for index in sorted(kept):
            if index > last + 1:
                written.append(quoted(self._gap(span("item", last + 2, index))))
            written.append(self.of(items[index], share, depth - 1))
            last = index
        return f"[{','.join(written)}]"

    def _object(self, fields: dict[str, str], room: int, depth: int) -> str:
        kept, spent = {}, 0
        for key, value in fields.items():
            if (spent := spent + len(key) + 4 + min(len(value), _SMALLEST_SHARE)) > max(room, 2 * _SMALLEST_SHARE):
                break
            kept[key] = value
        share = _share(list(map(len, kept.values())), room - sum(map(len, kept)))
        written = {key: self.of(value, share, depth - 1) for key, value in kept.items()}
        if len(kept) < len(fields):
            written["…"] = quoted(self._gap(span("field", len(kept) + 1, len(fields))))
        return object_of(written)


def _share(sizes: list[int], room: int) -> int:
    """What each large value may take, once the small ones have had all that they need."""
    for taken, size in enumerate(sorted(sizes)):
        if size > (share := room // (len(sizes) - taken)):
            return max(share, _SMALLEST_SHARE)
        room -= size
    return max(sizes, default=0)
