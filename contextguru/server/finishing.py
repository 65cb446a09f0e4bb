"""Django drops a request whose client has left, though its view runs on. A double click leaves in just that way."""

import asyncio
from typing import Any

from contextguru.server.fixed_reply import App


def finishing_posts(app: App) -> App:
    """Once a POST has arrived whole, `app` is not told that its client left, and so runs its middleware to the end."""

    async def serve(scope: Any, receive: Any, send: Any) -> None:
        has_arrived = False

        async def receive_the_body() -> Any:
            nonlocal has_arrived
            if has_arrived:
                await asyncio.Event().wait()
            message = await receive()
            has_arrived = not message.get("more_body")
            return message

        await app(scope, receive_the_body if scope["method"] == "POST" else receive, send)

    return serve
