"""AWS event streams, to and from server-sent events. An exception travels as an event named `error`."""

import asyncio
import struct
import zlib
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator
from importlib import import_module
from typing import Any

from proxy.dialects import sse
from proxy.dialects.spans import Unparsable, dumps, loads

_STRING = 7
_PRELUDE_AND_CHECKSUMS = 16


class TruncatedFrame(Exception):
    pass


class MalformedFrame(Exception):
    pass


async def unframe(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """A fault is raised as httpx's `DecodingError`, after all the events that came before it."""
    import httpx

    parser = await asyncio.to_thread(import_module, "botocore.eventstream")
    buffer, unread = parser.EventStreamBuffer(), 0
    async for chunk in chunks:
        buffer.add_data(chunk)
        unread += len(chunk)
        events, fault = [], None
        try:
            for message in buffer:
                unread -= message.prelude.total_length
                events.append(_event(message.headers, message.payload))
        except parser.ParserError as error:
            fault = error
        except (Unparsable, LookupError, TypeError, ValueError, struct.error):
            fault = MalformedFrame()
        yield b"".join(events)
        if fault:
            raise httpx.DecodingError("a broken event stream") from fault
    if unread:
        raise httpx.DecodingError("a broken event stream") from TruncatedFrame()


def _event(headers: dict[str, Any], payload: bytes) -> bytes:
    if headers[":message-type"] == "exception":
        return sse.encode({**loads(payload), "__type": headers[":exception-type"], "type": "error"})
    if headers[":message-type"] == "error":
        return sse.encode({"message": headers[":error-message"], "__type": headers[":error-code"], "type": "error"})
    if headers[":event-type"] != "chunk":
        return b""
    lines = b64decode(loads(payload)["bytes"], validate=True).splitlines()
    return b"".join(b"data: %s\n" % line for line in lines) + b"\n" if lines else b""


def frame(events: bytes) -> bytes:
    return b"".join(_frame_of(event) for event in sse.Splitter().feed(events) if event.data)


def _frame_of(event: sse.Event) -> bytes:
    if not event.raw.startswith(b"event: error\n"):
        return _message("event", "chunk", b'{"bytes":"%s"}' % b64encode(event.data))
    error = event.json()
    del error["type"]
    name = str(error.pop("__type", "InternalServerException"))
    # In a stream, an exception's name starts in lower case.
    return _message("exception", name[:1].lower() + name[1:200], dumps(error))


def _message(kind: str, name: str, payload: bytes) -> bytes:
    named = {f":{kind}-type": name, ":content-type": "application/json", ":message-type": kind}
    pairs = ((key.encode(), value.encode(errors="replace")) for key, value in named.items())
    headers = b"".join(bytes([len(key)]) + key + struct.pack(">BH", _STRING, len(text)) + text for key, text in pairs)
    prelude = struct.pack(">II", _PRELUDE_AND_CHECKSUMS + len(headers) + len(payload), len(headers))
    return _with_checksum(_with_checksum(prelude) + headers + payload)


def _with_checksum(data: bytes) -> bytes:
    return data + struct.pack(">I", zlib.crc32(data))
