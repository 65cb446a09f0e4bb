"""Starts and stops the long-lived parts on the server's own event loop, under either server."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from contextvars import Context
from functools import cached_property
from typing import Any

from contextguru.server.fixed_reply import App, FixedReply

_READY, _DRAINING = FixedReply(200, b"ready"), FixedReply(503, b"draining")


class Lifespan:
    """Serves the application that `serving` yields. daphne has no lifespan events, so first use starts it too."""

    def __init__(self, serving: Callable[[], AbstractAsyncContextManager[App]]) -> None:
        self._serving = serving
        self._app: App | None = None
        self._readiness = _READY
        self._started, self._draining, self._stopping = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "lifespan":
            await (self._app or await self.start())(scope, receive, send)
            return
        for phase, step in (("startup", self.start), ("shutdown", self.stop)):
            await receive()
            await step()
            await send({"type": f"lifespan.{phase}.complete"})

    async def start(self) -> App:
        owner = self._owner
        await self._started.wait()
        if self._app is None:
            raise RuntimeError("the server's parts did not start") from owner.exception()
        return self._app

    def drain(self, after: float = 0) -> None:
        """In so many seconds the server takes no more requests, and waits for those under way."""
        self._readiness = _DRAINING
        asyncio.get_running_loop().call_later(after, self._draining.set)

    async def readyz(self, scope: Any, receive: Any, send: Any) -> None:
        """It asks no shared part: traffic flows without them, and every server would be taken out at once."""
        await self._readiness(scope, receive, send)

    async def stop(self) -> None:
        self._stopping.set()
        if self._app:
            await self._owner

    def until_draining(self, feed: App) -> App:
        """For a reply with no end of its own, which would hold up every shutdown."""

        async def app(scope: Any, receive: Any, send: Any) -> None:
            async with asyncio.TaskGroup() as group:
                feeding = group.create_task(feed(scope, receive, send))
                draining = group.create_task(self._draining.wait())
                feeding.add_done_callback(lambda _: draining.cancel())
                draining.add_done_callback(lambda _: feeding.cancel())
            if feeding.cancelled():
                await send({"type": "http.response.body"})

        return app

    @cached_property
    def _owner(self) -> asyncio.Task[None]:
        # One task enters and leaves, as task groups demand, and it outlives the request that started it.
        return asyncio.create_task(self._run(), context=Context())

    async def _run(self) -> None:
        try:
            async with self._serving() as self._app:
                self._started.set()
                await self._stopping.wait()
        finally:
            self._started.set()
