"""`POST /signal`: an agent's hook says that a session's cache is of no more use."""

import msgspec

from proxy.errors import Refused
from proxy.keepalive import hold_registry
from proxy.relay.http import ProxyConsumer

_MAX_BYTES = 64 << 10


class _Event(msgspec.Struct):
    event: str
    session: str | None = None
    run: str | None = None
    """In place of `session`: all that one `context-guru run` started."""
    kind: str = ""

    def __post_init__(self) -> None:
        if self.session is None and not self.run:
            raise ValueError("`session` is missing")


class Signal(ProxyConsumer):
    async def serve(self) -> None:
        self.require("POST")
        async with self.engine.admit(self.request_head()) as caller:
            try:
                signal = msgspec.json.decode(await self.read_body(_MAX_BYTES), type=_Event)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise Refused(400, "invalid_request_error", f"Send JSON with session and event: {error}") from None
            if signal.event == "SessionEnd" or (signal.event, signal.kind) == ("SessionStart", "compact"):
                await hold_registry.arelease(caller.tenant, signal.session, signal.run)
        await self.respond(200, b"{}")
