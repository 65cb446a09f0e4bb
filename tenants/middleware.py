"""What every page and route of a hosted service has in common."""

from collections.abc import Callable

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse

from dashboard.pages import POLICY
from tenants.pages.dead_ends import database_down


class HostedMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        limit, declared = settings.DATA_UPLOAD_MAX_MEMORY_SIZE, request.headers.get("content-length", "")
        if declared.isdecimal() and int(declared) > limit:
            return JsonResponse({"error": f"the body is larger than {limit >> 10} KiB"}, status=413)
        response = self._get_response(request)
        response.headers.setdefault("Cache-Control", "no-store")
        if request.path.startswith("/admin/"):
            response.headers.setdefault("Content-Security-Policy", POLICY)
        if request.is_secure():
            for cookie in response.cookies.values():
                cookie["secure"] = True
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return database_down() if isinstance(error, OperationalError | InterfaceError) else None
