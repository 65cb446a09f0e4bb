"""Everything under a route's prefix: admits the caller, and chooses what is done with the request."""

from urllib.parse import quote

from proxy.caller import Caller
from proxy.errors import Refused
from proxy.relay import bodies
from proxy.relay.background import fetch
from proxy.relay.exchange_loop import ExchangeLoop
from proxy.relay.upstream import forwarded_headers
from proxy.request_priority import request_priority

_USE_HTTP = "This proxy has no WebSocket transport; use HTTP."


class Relay(ExchangeLoop):
    async def serve(self) -> None:
        path = self.route.path(self.scope["url_route"]["kwargs"]["rest"])
        self.endpoint = self.route.endpoint(path)
        if self.scope["type"] == "websocket":
            await self._refuse_websocket()
            return
        if self.headers.get("upgrade", "").lower() == "websocket":
            raise Refused(426, "upgrade_required", _USE_HTTP)
        if ".." in path.split("/"):
            raise Refused(400, "invalid_request_error", "The path may not hold `..`.")
        async with self.engine.admit(self.request_head()) as caller:
            upstream = caller.upstream
            login = self.headers if upstream.credentials is None else {}
            self.url = self.route.url(upstream.base_url, quote(path, safe="/:@"), login)
            self.forwarded = forwarded_headers(self.scope["headers"], upstream)
            if response_id := self.route.fetched_id(path):
                work = fetch(self, caller.tenant, response_id)
            elif self.scope["method"] != "POST" or self.endpoint.kind == "other":
                work = self.only_relay()
            else:
                with request_priority.taken():
                    body = await self.read_body(bodies.MAX_BODY_BYTES)
                work = (self._count if self.endpoint.kind == "count" else self.shape_and_relay)(caller, body)
            await self.until_client_leaves(work)

    async def _refuse_websocket(self) -> None:
        """On a 426 Codex turns to HTTP at once. Daphne can only answer 403."""
        if "websocket.http.response" not in (self.scope.get("extensions") or {}):
            return await self.send({"type": "websocket.close"})
        await self.send({"type": "websocket.http.response.start", "status": 426, "headers": []})
        return await self.send({"type": "websocket.http.response.body", "body": _USE_HTTP.encode()})

    async def _count(self, caller: Caller, body: bytes) -> None:
        prepared = await self.engine.off_loop(lambda: self.engine.pipeline.preview(self.request_of(caller, body)))
        untouched = prepared.body is prepared.request.body
        await self.pass_through(self.headers_for(prepared, untouched=untouched), body if untouched else prepared.body)
