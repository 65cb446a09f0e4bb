"""Server-sent events, from chunks that may be cut anywhere."""

import re

from msgspec import Struct

from proxy.dialects.spans import Json, Unparsable, dumps, loads

MAX_EVENT_BYTES = 32 << 20
# Only where it ends matters, and an optional first byte would make the search more than twice as slow.
_BLANK_LINE = re.compile(rb"\n\r?\n|\r\r")


class Event(Struct, frozen=True, gc=False):
    raw: bytes
    data: bytes

    def json(self) -> Json:
        """Empty for a comment, or for anything else that is not an object."""
        try:
            return value if isinstance(value := loads(self.data), dict) else {}
        except Unparsable:
            return {}


def encode(payload: Json, *, named: bool = True) -> bytes:
    name = b"event: %s\n" % payload["type"].encode() if named else b""
    return b"%sdata: %s\n\n" % (name, dumps(payload))


class Splitter:
    def __init__(self) -> None:
        self._pending = bytearray()

    def feed(self, chunk: bytes) -> list[Event]:
        if not self._pending and chunk.endswith(b"\n\n") and b"\r" not in chunk:
            # Nearly every chunk is whole events, which need no pattern.
            *whole, rest = chunk.split(b"\n\n")
            self._pending += rest
            return [_event(raw + b"\n\n") for raw in whole]
        searched = max(0, len(self._pending) - 3)
        self._pending += chunk
        ends = [blank.end() for blank in _BLANK_LINE.finditer(self._pending, searched)]
        events = [_event(bytes(self._pending[start:end])) for start, end in zip([0, *ends], ends, strict=False)]
        del self._pending[: ends[-1] if ends else 0]
        return events + self.flush() if len(self._pending) > MAX_EVENT_BYTES else events

    def flush(self) -> list[Event]:
        """What is left at the end of the stream."""
        rest, self._pending = bytes(self._pending), bytearray()
        return [_event(rest)] if rest else []


def _event(raw: bytes) -> Event:
    return Event(raw, b"\n".join([line[5:].strip() for line in raw.splitlines() if line.startswith(b"data:")]))
