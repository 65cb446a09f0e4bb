"""Everything under a route's prefix: admits the caller, and chooses what is done with the request."""

from urllib.parse import quote

from proxy.caller import Caller, Upstream
from proxy.errors import Refused
from proxy.pipeline.request import Prepared
from proxy.relay import bodies
from proxy.relay.background import fetch
from proxy.relay.exchange_loop import ExchangeLoop
from proxy.relay.upstream import forwarded_headers
from proxy.request_priority import request_priority
from proxy.routes.base import CannotSign

_USE_HTTP = "This proxy has no WebSocket transport; use HTTP."
_NOT_YOURS = (
    "A signature does not survive a proxy, and only a proxy that serves its own machine alone signs again. "
    "Use a Bedrock API key, in AWS_BEARER_TOKEN_BEDROCK."
)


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
            if caller.over_budget and self._may_be_billed(path):
                await self._refuse_to_spend(caller.over_budget)
            self._aim_at(caller.upstream)
            if response_id := self.route.fetched_id(path):
                work = fetch(self, caller.tenant, response_id)
            elif self.scope["method"] != "POST" or self.endpoint.kind == "other":
                work = self.only_relay()
            else:
                with request_priority.taken():
                    body = await self.read_body(bodies.MAX_BODY_BYTES)
                if self.endpoint.kind == "count":
                    work = self._count(caller, body)
                elif self.route.understands(body):
                    work = self.shape_and_relay(caller, body)
                else:
                    work = self.pass_through(self.forwarded, body)
            await self.until_client_leaves(work)

    def _may_be_billed(self, path: str) -> bool:
        """A POST that we do not know, such as a batch, is taken to be."""
        return self.scope["method"] == "POST" and self.endpoint.kind != "count" and not self.route.fetched_id(path)

    async def _refuse_to_spend(self, why: str) -> None:
        # An answer in mid-upload can reach the client as a broken connection, which it would retry.
        async for _ in self.body_chunks():
            pass
        raise self.route.over_budget(why)

    def _aim_at(self, upstream: Upstream) -> None:
        # The path as it came: an ARN's %2F is no slash.
        _, slash, rest = quote(self.scope["raw_path"], safe="/%:@!$&'()*+,;=").removeprefix("/").partition("/")
        login = self.headers if upstream.credentials is None else upstream.credentials
        self.url = self.route.url(upstream.base_url, self.route.path(slash + rest), login)
        self.forwarded = self.route.unsigned(forwarded_headers(self.scope["headers"], upstream))
        each = ({name.decode("latin-1"): value.decode("latin-1")} for name, value in self.forwarded)
        self.signed = any(map(self.route.is_signed, each))
        if self.signed and not upstream.may_sign:
            raise CannotSign(_NOT_YOURS)
        # A role may allow far more than calling models.
        if self.signed and upstream.credentials and self.endpoint.kind == "other" and self.scope["method"] != "GET":
            raise CannotSign("The service's own identity is only for calling models and listing them.")

    async def _refuse_websocket(self) -> None:
        """On a 426 Codex turns to HTTP at once. Daphne can only answer 403."""
        if "websocket.http.response" not in (self.scope.get("extensions") or {}):
            return await self.send({"type": "websocket.close"})
        await self.send({"type": "websocket.http.response.start", "status": 426, "headers": []})
        return await self.send({"type": "websocket.http.response.body", "body": _USE_HTTP.encode()})

    async def _count(self, caller: Caller, body: bytes) -> None:
        def preview() -> Prepared:
            return self.engine.pipeline.preview(self.request_of(caller, self.route.counted(body)))

        prepared = await self.engine.off_loop(preview)
        untouched = prepared.body is prepared.request.body
        sent = body if untouched else self.route.count_request(prepared.body)
        await self.pass_through(self.headers_for(prepared, untouched=untouched), sent)
