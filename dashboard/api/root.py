"""The JSON API. To add routes, name their router in the `DASHBOARD_ROUTERS` setting."""

import logging
from importlib.metadata import version
from typing import Any

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.utils.datastructures import MultiValueDict
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError
from ninja.parser import Parser
from ninja.renderers import BaseRenderer
from pydantic_core import to_json, to_jsonable_python

from dashboard.access import Viewer
from dashboard.projects import hidden_fields, without
from dashboard.redaction import short
from proxy.errors import Refused

log = logging.getLogger(__name__)


def _undeclared(request: HttpRequest) -> None:
    raise HttpError(403, "this route declares no scope")


class _Parser(Parser):
    def parse_querydict(
        self, data: MultiValueDict[str, Any], list_fields: list[str], request: HttpRequest
    ) -> dict[str, Any]:
        """An empty parameter is one that was not given."""
        given = super().parse_querydict(data, list_fields, request)
        return {name: value for name, value in given.items() if value != ""}


class _Renderer(BaseRenderer):
    media_type = "application/json"

    def render(self, request: HttpRequest, data: object, *, response_status: int) -> bytes:
        viewer = getattr(request, "auth", None)
        if hidden := hidden_fields(viewer if isinstance(viewer, Viewer) else None):
            data = without(hidden, to_jsonable_python(data, inf_nan_mode="null"))
        return to_json(data, inf_nan_mode="null")


api = NinjaAPI(
    title="context-guru",
    version=version("context-guru"),
    description='Times are epoch milliseconds. A null dollar figure is unknown. Errors are `{"error": text}`.',
    urls_namespace="api",
    auth=_undeclared,
    parser=_Parser(),
    renderer=_Renderer(),
)


def error(status: int, text: str) -> HttpResponse:
    return JsonResponse({"error": text}, status=status)


@api.exception_handler(HttpError)
def _refused(request: HttpRequest, refusal: HttpError) -> HttpResponse:
    return error(refusal.status_code, str(refusal))


@api.exception_handler(Refused)
def _refused_by_a_service(request: HttpRequest, refusal: Refused) -> HttpResponse:
    wait = {"Retry-After": str(refusal.retry_after)} if refusal.retry_after else None
    return JsonResponse({"error": str(refusal), **refusal.details}, status=refusal.status, headers=wait)


@api.exception_handler(Http404)
def _not_found(request: HttpRequest, missing: Http404) -> HttpResponse:
    return error(404, "not found")


@api.exception_handler(ValidationError)
def _invalid(request: HttpRequest, invalid: ValidationError) -> HttpResponse:
    first = invalid.errors[0]
    source, *path = first["loc"]
    fault = first["msg"].removeprefix("Value error, ")
    if source == "body":
        path = path[1:]  # the first part is the view's own name for the body
    name = next((part for part in path if part in request.GET), None) if source == "query" else None
    if name is None:
        return error(400, f"bad {'.'.join(map(str, path)) or source}: {fault}")
    what = "cursor: before" if name == "before" else name
    return error(400, f"bad {what}={short(request.GET[name])!r}: {fault}")


@api.exception_handler(InterfaceError)
@api.exception_handler(OperationalError)
def _database_away(request: HttpRequest, cause: Exception) -> HttpResponse:
    log.warning("The dashboard's database cannot be read: %s", cause)
    return error(503, "the database is not answering; try again")


for _router in settings.DASHBOARD_ROUTERS:
    api.add_router("", _router)
