"""Small ASGI applications that answer without Django."""

import json
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, Self

App = Callable[[Any, Any, Any], Coroutine[Any, Any, None]]
"""An ASGI application. Channels, Django and uvicorn each type its three arguments in their own way."""


@dataclass(frozen=True)
class FixedReply:
    """Gives the same answer to every request, and turns a WebSocket away."""

    status: int
    body: bytes = b""
    content_type: bytes = b"text/plain; charset=utf-8"

    @classmethod
    def error(cls, status: int, message: str) -> Self:
        return cls(status, json.dumps({"error": message}).encode(), b"application/json")

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "websocket":
            await receive()
            await send({"type": "websocket.close"})
            return
        headers = [(b"content-type", self.content_type), (b"content-length", b"%d" % len(self.body))]
        await send({"type": "http.response.start", "status": self.status, "headers": headers if self.body else []})
        await send({"type": "http.response.body", "body": b"" if scope["method"] == "HEAD" else self.body})
