"""`POST /compact` and `GET /expand`: the pipeline for a caller who talks to the provider itself."""

from contextlib import suppress
from dataclasses import replace

from proxy.caller import Caller
from proxy.config import Config
from proxy.dialects.registry import DIALECTS
from proxy.dialects.spans import Unparsable, members
from proxy.errors import Refused
from proxy.markers import asked_id
from proxy.pipeline.request import Prepared, Request
from proxy.relay import bodies
from proxy.relay.http import ProxyConsumer
from proxy.routes.registry import ROUTES

MAX_COMPACT_BYTES = 128 << 20


class Compact(ProxyConsumer):
    async def serve(self) -> None:
        self.require("POST")
        self.route = ROUTES.get(self.query.get("provider", ""), ROUTES["openai"])
        async with self.engine.admit(self.request_head(forwarded=False)) as caller:
            body = await self.read_body(MAX_COMPACT_BYTES)
            prepared = await self.engine.off_loop(self._prepare, caller, body)
        for call in prepared.model_calls:
            self.engine.accounting.book_late_call(prepared, call)
        await self.respond(200, prepared.body, x_context_guru_session=prepared.identity.session)

    def _prepare(self, caller: Caller, body: bytes) -> Prepared:
        body = bodies.decode(body, self.headers.get("content-encoding", ""), MAX_COMPACT_BYTES)
        dialect = self.route.dialect
        with suppress(Unparsable):
            if dialect.provider == "openai" and "input" in members(body):
                dialect = DIALECTS["responses"]
        with suppress(KeyError, ValueError):
            chosen = Config(
                preset=self.query["preset"], store=caller.config.store, exempt_tools=caller.config.exempt_tools
            )
            caller = caller if caller.is_locked else replace(caller, config=chosen)
        request = Request(
            caller=replace(caller, holdout=0.0),
            dialect=dialect,
            body=body,
            headers=self.headers,
            detached=True,
            cached={"on": True, "off": False}.get(self.query.get("cache", "")),
        )
        return self.engine.pipeline.prepare(request)


class Expand(ProxyConsumer):
    async def serve(self) -> None:
        self.require("GET")
        marker_id = asked_id(self.query.get("id"))
        session = self.headers.get("x-context-guru-session") or self.query.get("session", "")
        if not marker_id:
            raise Refused(400, "invalid_request_error", "`id` must be the id in a <<cg:ID>> marker.")
        async with self.engine.admit(self.request_head(forwarded=False)) as caller:
            original = await self.engine.off_loop(self.engine.stash.get, caller.tenant, session, marker_id)
        if original is None:
            raise Refused(404, "not_found_error", "This session has no such original here, or it has expired.")
        await self.respond(200, original.encode(errors="replace"), "text/plain; charset=utf-8")
