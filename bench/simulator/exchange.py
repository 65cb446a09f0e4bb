"""One request to the simulated provider, and its answer."""

import gzip
import json
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import brotli
import msgspec
import zstandard

from bench.simulator.replies import Json
from proxy.usage import Usage

Dialect = Literal["anthropic", "chat", "responses"]
PATHS: dict[Dialect, str] = {"anthropic": "/v1/messages", "chat": "/v1/chat/completions", "responses": "/v1/responses"}
DECOMPRESS: dict[str, Callable[[bytes], bytes]] = {
    "identity": bytes,
    "gzip": gzip.decompress,
    "deflate": zlib.decompress,
    "br": brotli.decompress,
    "zstd": lambda data: zstandard.ZstdDecompressor().decompressobj().decompress(data),
}


class Rejected(Exception):
    """The real API would refuse this request."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


def encode(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # Half of a surrogate pair: agents cut text in the middle of an emoji.
        return json.dumps(value, separators=(",", ":")).encode()


@dataclass(frozen=True)
class Request:
    url: str
    """The path and the query."""
    raw: bytes = field(default=b"", repr=False)
    """The body as it arrived, compressed or not."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Names are in lower case."""
    method: str = "POST"

    @property
    def path(self) -> str:
        return self.url.partition("?")[0]

    @property
    def dialect(self) -> Dialect | None:
        return next((dialect for dialect, path in PATHS.items() if self.path == path), None)

    @property
    def credential(self) -> str:
        return self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")

    @cached_property
    def content(self) -> bytes:
        try:
            return DECOMPRESS[self.headers.get("content-encoding", "identity")](self.raw)
        except (KeyError, OSError, EOFError, zlib.error, brotli.error, zstandard.ZstdError):
            raise Rejected("The body does not match its content-encoding.") from None

    @cached_property
    def body(self) -> Json:
        body: Json = json.loads(self.content)
        return body


@dataclass(frozen=True)
class Answer:
    chunks: list[bytes] = field(repr=False)
    """One server-sent event each, or the whole JSON body."""
    status: int = 200
    streamed: bool = False

    @property
    def content(self) -> bytes:
        return b"".join(self.chunks)

    @property
    def headers(self) -> dict[str, str]:
        return {"content-type": "text/event-stream" if self.streamed else "application/json"}


@dataclass(frozen=True)
class SimulatedCharge:
    """One line of the provider's bill."""

    at: float
    model: str
    usage: Usage
    usd: float
    ping: bool
