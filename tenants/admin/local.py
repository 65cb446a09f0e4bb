"""/admin/ under `runserver` on one person's machine: the traffic, behind the password of `createsuperuser`."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse

from dashboard.access import is_trusted
from dashboard.models import Request, RequestComponent, RequestContent
from tenants.admin.traffic import ContentAdmin, RequestAdmin, RunAdmin


class LocalSite(admin.AdminSite):
    """Like stored text on the dashboard, it is for trusted addresses alone."""

    site_header = site_title = "context-guru admin"
    index_title = "Traffic"
    site_url = "/dashboard/"
    enable_nav_sidebar = False

    def has_permission(self, request: HttpRequest) -> bool:
        return is_trusted(request) and super().has_permission(request)

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not is_trusted(request):
            raise PermissionDenied
        return super().login(request, extra_context)


site = LocalSite()
site.register(Request, RequestAdmin)
site.register(RequestComponent, RunAdmin)
site.register(RequestContent, ContentAdmin)
