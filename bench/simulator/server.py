"""Serves a simulated provider on a loopback port, from a thread of its own."""

import asyncio
import threading
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Self

from aiohttp import web

from bench.simulator.exchange import Answer, Request
from bench.simulator.provider import MAX_BODY, Provider

Handler = Callable[[web.Request, Callable[[], Answer]], Awaitable[web.StreamResponse]]
"""Answers in the server's place. Calling its second argument gets the provider's own answer, and bills it."""


async def respond(http: web.Request, answer: Callable[[], Answer]) -> web.StreamResponse:
    given = answer()
    if not given.streamed:
        return web.Response(body=given.content, status=given.status, headers=given.headers)
    response = web.StreamResponse(headers=given.headers)
    with suppress(ConnectionError):
        await response.prepare(http)
        for chunk in given.chunks:
            await response.write(chunk)
    return response


class ProviderServer:
    """Each request is answered by the next of `overrides`, and by `handler` once those are used up."""

    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self.handler: Handler = respond
        self.overrides: deque[Handler] = deque()
        self.url = ""

    def received(self, request: Request) -> None:
        """Told of every request before it is answered."""

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="simulated-provider", daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()
        return self

    def __exit__(self, *error: object) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _listen(self) -> None:
        app = web.Application(client_max_size=2 * MAX_BODY)
        app.router.add_route("*", "/{path:.*}", self._serve)
        self._runner = web.AppRunner(
            app, access_log=None, auto_decompress=False, handler_cancellation=True, shutdown_timeout=0.2
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _serve(self, http: web.Request) -> web.StreamResponse:
        headers = {name.lower(): ", ".join(http.headers.getall(name)) for name in http.headers}
        request = Request(http.raw_path, await http.read(), headers, http.method)
        self.received(request)
        handler = self.overrides.popleft() if self.overrides else self.handler
        return await handler(http, lambda: self.provider.answer(request))
