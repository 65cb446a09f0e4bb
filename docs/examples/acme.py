"""An imaginary cloud that serves Claude: the model id is in the path, and a stream is one JSON event a line."""

import hashlib
from collections.abc import AsyncIterator

import httpx

from proxy.dialects import sse
from proxy.dialects.registry import DIALECTS
from proxy.dialects.spans import with_member
from proxy.routes.base import Route


class Acme(Route):
    name = "acme"
    upstream = "https://models.acme.example"
    dialect = DIALECTS["anthropic"]
    paths = {r"/models/(?P<model>[^/]+)/(?:answer|(?P<stream>stream))": dialect}
    count_paths = {r"/models/(?P<model>[^/]+)/count": dialect}
    key_header = "x-acme-key"
    stream_type = "application/x-ndjson"

    def own_call(self, url: str, model: str, body: bytes) -> tuple[str, bytes]:
        base_url = url.rpartition("/models/")[0]
        return f"{base_url}/models/{model}/answer", with_member(with_member(body, "model", None), "stream", None)

    def sign(self, request: httpx.Request) -> httpx.Request:
        if isinstance(request.stream, httpx.ByteStream):  # A large upload passes through unread.
            request.headers["x-acme-checksum"] = hashlib.sha256(request.content).hexdigest()
        return request

    async def unframe(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        rest = b""
        async for chunk in chunks:
            *lines, rest = (rest + chunk).split(b"\n")
            yield b"".join(b"data: %s\n\n" % line for line in lines if line)

    def frame(self, events: bytes) -> bytes:
        return b"".join(event.data + b"\n" for event in sse.Splitter().feed(events))
