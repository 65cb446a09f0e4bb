"""Claude on Amazon Bedrock: InvokeModel, and Mantle, which speaks Anthropic's own API."""

import os
import re
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import quote, urlsplit

from proxy.dialects.registry import DIALECTS
from proxy.dialects.spans import Json, Unparsable, dumps, loads, members, with_member
from proxy.errors import Refused
from proxy.model_ids import cloud_model
from proxy.routes import aws_events, aws_signing
from proxy.routes.anthropic import AnthropicRoute
from proxy.routes.aws_signing import REGION, SCHEME, Scope, scope_of
from proxy.routes.base import Route, json_object

if TYPE_CHECKING:
    import httpx

_AWS_HOST = re.compile(rf"(?:^|\.)bedrock[a-z-]*\.({REGION})\.(?:vpce\.)?(?:amazonaws\.com|api\.aws)$")
_CATALOGUE = ("/inference-profiles", "/foundation-models")
_EXCEPTIONS = {
    401: "AccessDenied",
    402: "ServiceQuotaExceeded",
    403: "AccessDenied",
    429: "Throttling",
    503: "ServiceUnavailable",
}


class _Aws(Route):
    upstream = ""
    upstream_help = "By default, the region that a request is signed for, or else AWS_REGION, such as us-east-1."
    least_output = 1
    signing_name: str
    regional_url: str

    def regional(self, base_url: str, headers: Mapping[str, str]) -> str:
        """The base URL, which by default follows the region that the agent signed for."""
        scope, own = scope_of(headers), _region_of(base_url)
        if scope and own and scope.region != own:
            message = f"The request is signed for the region {scope.region}, but /{self.name} leads to {own}."
            raise Refused(400, "invalid_request_error", f"context-guru: {message}")
        if base_url:
            return base_url
        region = scope.region if scope else os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION", "")
        if not re.fullmatch(REGION, region):
            raise self.no_upstream()
        return self.regional_url.format(region)

    def is_signed(self, headers: Mapping[str, str]) -> bool:
        return headers.get("authorization", "").startswith(SCHEME)

    def unsigned(self, headers: list[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
        kept = []
        for name, value in headers:
            if name == b"authorization" and value.startswith(SCHEME.encode()):
                if not (scope := scope_of({"authorization": value.decode("latin-1")})):
                    raise Refused(400, "invalid_request_error", "context-guru: The signature names no AWS region.")
                value = scope.header.encode("latin-1")
            if name.decode("latin-1") not in aws_signing.SIGNATURE_HEADERS:
                kept.append((name, value))
        return kept

    def own_identity(self, base_url: str, region: str | None) -> dict[str, str]:
        if not re.fullmatch(REGION, region := region or _region_of(base_url)):
            raise ValueError("add a `region` such as us-east-1")
        if _region_of(base_url) not in ("", region):
            raise ValueError("`base_url` is in another region than `region`")
        return {"authorization": Scope("", region).header}

    def sign(self, request: "httpx.Request") -> "httpx.Request":
        if scope := scope_of(request.headers):
            aws_signing.sign(request, self.signing_name, scope.region)
        return request

    def model_name(self, url: str, model: str, replied: str) -> str | None:
        return next(
            (name.rpartition("/")[2] for name in (model, replied, f"anthropic.{replied}") if cloud_model(name)), None
        )


def _region_of(url: str) -> str:
    return found[1] if (found := _AWS_HOST.search(urlsplit(url).hostname or "")) else ""


class Mantle(_Aws, AnthropicRoute):
    name = "mantle"
    signing_name = "bedrock-mantle"
    regional_url = "https://bedrock-mantle.{}.api.aws/anthropic"

    def url(self, base_url: str, path: str, headers: Mapping[str, str]) -> str:
        return super().url(self.regional(base_url, headers), path, headers)


class Bedrock(_Aws):
    name = "bedrock"
    signing_name = "bedrock"
    regional_url = "https://bedrock-runtime.{}.amazonaws.com"
    dialect = DIALECTS["anthropic"]
    paths = {r"/model/(?P<model>.+)/invoke(?P<stream>-with-response-stream)?": dialect}
    count_paths = {r"/model/(?P<model>.+)/count-tokens": dialect}
    stream_type = "application/vnd.amazon.eventstream"

    def url(self, base_url: str, path: str, headers: Mapping[str, str]) -> str:
        base_url = self.regional(base_url, headers).removesuffix("/.")
        if path.startswith(_CATALOGUE) and _region_of(base_url):
            # An agent sends these to its one base URL, but AWS serves them from another host.
            base_url = base_url.replace("://bedrock-runtime", "://bedrock")
        return base_url + path

    def understands(self, body: bytes) -> bool:
        return b'"anthropic_version"' in body

    def counted(self, body: bytes) -> bytes:
        with suppress(Unparsable, LookupError, TypeError, ValueError):
            return b64decode(loads(body)["input"]["invokeModel"]["body"])
        return b""

    def count_request(self, counted: bytes) -> bytes:
        return dumps({"input": {"invokeModel": {"body": b64encode(counted).decode()}}})

    def own_call(self, url: str, model: str, body: bytes) -> tuple[str, bytes]:
        body = with_member(with_member(body, "model", None), "stream", None)
        if "anthropic_version" not in members(body):
            body = with_member(body, "anthropic_version", b'"bedrock-2023-05-31"')
        return f"{url.rpartition('/model/')[0]}/model/{quote(model, safe=':')}/invoke", body

    def unframe(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        return aws_events.unframe(chunks)

    def frame(self, events: bytes) -> bytes:
        return aws_events.frame(events)

    def error(self, status: int, kind: str, message: str, **more: object) -> Json:
        name = _EXCEPTIONS.get(status, "Validation" if 400 <= status < 500 else "InternalServer")
        return {"__type": f"{name}Exception", "message": message, **more}

    def error_in(self, response: "httpx.Response", content: bytes) -> Json | None:
        document = json_object(content)
        if not (message := document.get("message") or document.get("Message")):
            return None
        name = response.headers.get("x-amzn-errortype", "").partition(":")[0]
        return self.error(response.status_code, "", message) | ({"__type": name} if name else {})
