"""Claude on Google Cloud's Vertex AI."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING
from urllib.parse import quote

from proxy.dialects.registry import DIALECTS
from proxy.dialects.spans import Json, members, with_member
from proxy.errors import Refused
from proxy.routes.base import Route, json_object, under_v1, versioned, without_version

if TYPE_CHECKING:
    import httpx

_MODELS = r"/v1(?:beta1)?/projects/[^/]+/locations/[^/]+/publishers/anthropic/models"
_LOCATION = re.compile(r"/projects/[^/]+/locations/([^/]+)")
_STATUSES = {401: "UNAUTHENTICATED", 402: "FAILED_PRECONDITION", 403: "PERMISSION_DENIED", 429: "RESOURCE_EXHAUSTED"}


class Vertex(Route):
    name = "vertex"
    upstream = ""
    upstream_help = "By default, the region in the request's path."
    dialect = DIALECTS["anthropic"]
    paths = {rf"{_MODELS}/(?!count-tokens:)(?P<model>[^/]+):(?:streamRawPredict|rawPredict)": dialect}
    count_paths = {rf"{_MODELS}/count-tokens:rawPredict": dialect}
    least_output = 1

    def path(self, rest: str) -> str:
        return rest if rest.startswith("/v1beta1/") else under_v1(rest)

    def upstream_for(self, agent_base_url: str) -> str:
        return without_version(agent_base_url)

    def url(self, base_url: str, path: str, headers: Mapping[str, str]) -> str:
        base_url = base_url or f"https://{host_of(_location(path))}/v1"
        if path.startswith("/v1beta1/"):
            return re.sub(r"/(?:\.|v1|v1beta1)$", "", base_url) + path
        return versioned(base_url, path)

    def model_name(self, url: str, model: str, replied: str) -> str | None:
        return f"vertex/{_location(url)}/{model}"

    def own_call(self, url: str, model: str, body: bytes) -> tuple[str, bytes]:
        body = with_member(body, "model", None)
        if "anthropic_version" not in members(body):
            body = with_member(body, "anthropic_version", b'"vertex-2023-10-16"')
        return f"{url.rpartition('/models/')[0]}/models/{quote(model, safe='@')}:rawPredict", body

    def error(self, status: int, kind: str, message: str, **more: object) -> Json:
        name = _STATUSES.get(status, "INVALID_ARGUMENT" if 400 <= status < 500 else "UNAVAILABLE")
        return {"error": {"code": status, "message": message, "status": name, **more}}

    def error_in(self, response: "httpx.Response", content: bytes) -> Json | None:
        # A streaming method's error comes as a list of one.
        document = json_object(content.strip().removeprefix(b"[").removesuffix(b"]"))
        return document if "error" in document else None


def _location(path: str) -> str:
    return found[1] if (found := _LOCATION.search(path)) else "global"


def host_of(location: str) -> str:
    if location == "global":
        return "aiplatform.googleapis.com"
    if location in ("us", "eu"):
        return f"aiplatform.{location}.rep.googleapis.com"
    if re.fullmatch(r"[a-z]+-[a-z]+\d+", location):
        return f"{location}-aiplatform.googleapis.com"
    message = "The path's location is no Vertex region. Set CLOUD_ML_REGION to global, us, eu or one such as us-east5."
    raise Refused(400, "invalid_request_error", f"context-guru: {message}")
