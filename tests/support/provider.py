"""The simulated provider on a real socket, for tests.

with FakeProvider() as provider:          # or the `provider` fixture, which is reset for each test
    provider.url                          # the proxy's upstream, for both vendors
    provider.queue("hello", [Thinking(), Call("Bash", {"command": "ls"})])   # the next two replies
    provider.script = lambda request: "hi"                                   # every reply after those
    provider.override(refuse(429, {"retry-after": "7"}))                     # the next request only
    provider.last.raw, .body, .headers, .url
    provider.bill, provider.charges[-1].usage, provider.rejections
"""

import asyncio
import gzip
import socket
import struct
import threading

from aiohttp import web

from bench.simulator.provider import Provider
from bench.simulator.ratecard import price_file
from bench.simulator.server import ProviderServer, respond

PLAIN_MODEL, BOUND_MODEL = "claude-sonnet-4-5", "claude-opus-5-5"


class FakeProvider(ProviderServer):
    def __init__(self, clock=None):
        super().__init__(Provider(clock))
        self.requests = []

    def reset(self, clock=None):
        """Forgets the cache, the bill, the requests and the script, and keeps the port."""
        self.provider, self.requests, self.handler = Provider(clock), [], respond
        self.overrides.clear()

    def received(self, request):
        self.requests.append(request)

    def queue(self, *replies):
        self.provider.queue.extend(replies)

    def override(self, *handlers):
        """Each handler answers one request. Set `handler` to answer them all."""
        self.overrides.extend(handlers)

    @property
    def script(self):
        return self.provider.script

    @script.setter
    def script(self, script):
        self.provider.script = script

    last = property(lambda self: self.requests[-1])
    bill = property(lambda self: self.provider.bill)
    usage = property(lambda self: self.provider.usage)
    charges = property(lambda self: self.provider.charges)
    pings = property(lambda self: [charge for charge in self.charges if charge.ping])
    rejections = property(lambda self: self.provider.rejections)


def write_prices(folder, *also):
    """Writes the provider's own rates as a MODEL_PRICES file, and returns its path."""
    path = folder / "prices.yaml"
    path.write_text(price_file(also))
    return path


def refuse(status, headers=None, body=b'{"type":"error","error":{"type":"api_error","message":"Refused."}}'):
    """Answers with exactly this, and bills nothing."""

    async def handler(http, answer):
        return web.Response(status=status, body=body, headers={"content-type": "application/json"} | (headers or {}))

    return handler


def with_headers(headers):
    async def handler(http, answer):
        given = answer()
        return web.Response(status=given.status, body=given.content, headers=given.headers | headers)

    return handler


async def gzipped(http, answer):
    given = answer()
    return web.Response(body=gzip.compress(given.content), headers=given.headers | {"content-encoding": "gzip"})


async def _begin(http, given, content=b""):
    response = web.StreamResponse(status=given.status, headers=given.headers)
    await response.prepare(http)
    await response.write(content)
    return response


def _split_after(given, text):
    """The answer up to the end of the first event that holds `text`, and the rest."""
    count = next(index for index, chunk in enumerate(given.chunks, 1) if text in chunk)
    return b"".join(given.chunks[:count]), b"".join(given.chunks[count:])


async def byte_by_byte(http, answer):
    given = answer()
    response = await _begin(http, given)
    for byte in given.content:
        await response.write(bytes([byte]))
        await asyncio.sleep(0)
    return response


def cut(after=b"delta"):
    """Drops the connection after the first event that holds `after`."""

    async def handler(http, answer):
        given = answer()
        response = await _begin(http, given, _split_after(given, after)[0])
        http.transport.close()
        return response

    return handler


class Pause:
    """Falls silent after the first event that holds `after`, until `resume()` or until the other side hangs up."""

    def __init__(self, after=b"delta"):
        self.after = after
        self.paused, self.hung_up, self._resumed = threading.Event(), threading.Event(), threading.Event()

    def resume(self):
        self._resumed.set()

    async def __call__(self, http, answer):
        given = answer()
        early, late = _split_after(given, self.after)
        try:
            response = await _begin(http, given, early)
            self.paused.set()
            while not self._resumed.is_set():
                await asyncio.sleep(0.005)
        except asyncio.CancelledError:
            self.hung_up.set()
            raise
        await response.write(late)
        return response


def reset_after(*pieces):
    """Writes these bytes in place of an HTTP reply, and then resets the connection."""

    async def handler(http, answer):
        transport = http.transport
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        try:
            for piece in pieces:
                transport.write(piece)
                await asyncio.sleep(0.05)
        finally:
            transport.abort()
        return web.Response()

    return handler
