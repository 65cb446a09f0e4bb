"""Finds JSON values by their offsets, so that an edit leaves every other byte alone."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from proxy.errors import GuruError

Json = dict[str, Any]
Span = tuple[int, int]
Patch = tuple[int, int, bytes]
Path = Sequence[str | int]
Decoded = TypeVar("Decoded")

_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])
_KEY = re.compile(rb'\s*[{,]\s*("[^"\\]*(?:\\.[^"\\]*)*")\s*:\s*')
_SEPARATOR = re.compile(rb"\s*[\[,]\s*")
_OBJECT_END = re.compile(rb"\s*\}")


class Unparsable(GuruError):
    """Not JSON of the expected shape, or JSON that two parsers could read differently."""


def loads(raw: bytes) -> Any:
    # msgspec is twice as fast, but refuses a lone surrogate, which clients send when they cut an emoji.
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(raw)
    try:
        return json.loads(raw)
    except (ValueError, RecursionError):
        raise Unparsable("not JSON") from None


def dumps(value: object) -> bytes:
    # Half of a cut emoji has no UTF-8 form; its escape is valid JSON.
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def _split(decoder: msgspec.json.Decoder[Decoded], raw: bytes, span: Span) -> tuple[Decoded, bytes, int]:
    """One level of the value, the bytes that it was read from, and where those start in `raw`."""
    try:
        try:
            return decoder.decode(memoryview(raw)[span[0] : span[1]]), raw, 0
        except msgspec.DecodeError:
            # msgspec refuses lone surrogates. Other escapes of the same length keep the offsets.
            masked = raw[span[0] : span[1]].replace(rb"\ud", rb"\u0").replace(rb"\uD", rb"\u0")
            return decoder.decode(masked), masked, span[0]
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise Unparsable("not JSON of the expected shape") from None


def members(raw: bytes, span: Span | None = None) -> dict[str, Span]:
    span = span or (0, len(raw))
    values, source, base = _split(_OBJECT, raw, span)
    found, cursor = {}, span[0] - base
    for name, value in values.items():
        key = _KEY.match(source, cursor)
        if not key or not source.startswith(value, key.end()):
            raise Unparsable("duplicate key")
        if source is not raw:  # The mask may have changed the name.
            name = loads(raw[base + key.start(1) : base + key.end(1)])
        cursor = key.end() + len(value)
        found[name] = (base + key.end(), base + cursor)
    if found and not _OBJECT_END.match(source, cursor):
        raise Unparsable("duplicate key")
    return found


def items(raw: bytes, span: Span | None = None) -> list[Span]:
    span = span or (0, len(raw))
    values, source, base = _split(_ARRAY, raw, span)
    found, cursor = [], span[0] - base
    for value in values:
        separator = _SEPARATOR.match(source, cursor)
        assert separator
        cursor = separator.end() + len(value)
        found.append((base + separator.end(), base + cursor))
    return found


def locate(raw: bytes, path: Path, span: Span | None = None, levels: dict[Span, Any] | None = None) -> Span:
    """`levels` keeps what was split on the way, so that many paths into the same bytes read them once."""
    span, levels = span or (0, len(raw)), {} if levels is None else levels
    for step in path:
        if span not in levels:
            levels[span] = members(raw, span) if isinstance(step, str) else items(raw, span)
        span = levels[span][step]
    return span


def pieces(raw: bytes, span: Span | None = None) -> list[bytes]:
    """The items of an array, each as it was written."""
    return [raw[start:end] for start, end in items(raw, span)]


def array(values: Iterable[bytes]) -> bytes:
    return b"[%s]" % b",".join(values)


def splice(raw: bytes, patches: Iterable[Patch]) -> bytes:
    view, cursor = memoryview(raw), 0
    parts: list[bytes | memoryview] = []
    for start, end, replacement in sorted(patches):
        parts += (view[cursor:start], replacement)
        cursor = end
    return b"".join([*parts, view[cursor:]]) if parts else raw


def with_member(raw: bytes, name: str, value: bytes | None) -> bytes:
    """The object with one member replaced, added at its end, or (None) taken out."""
    found = members(raw)
    if name in found and value is not None:
        return splice(raw, [(*found[name], value)])
    if name in found:
        return b"{%s}" % b",".join(dumps(key) + b":" + raw[a:b] for key, (a, b) in found.items() if key != name)
    if value is None:
        return raw
    end = raw.rindex(b"}")
    return splice(raw, [(end, end, (b"," if found else b"") + dumps(name) + b":" + value)])


def with_item(raw: bytes, value: bytes) -> bytes:
    """The array with one more item at its end."""
    body = raw.rstrip()[:-1].rstrip()
    return b"".join((body, b"" if body.endswith(b"[") else b",", value, b"]"))
