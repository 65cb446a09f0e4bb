"""The site, and what its pages have in common."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse

from dashboard import health
from proxy.errors import Refused
from tenants.models import AuditEntry
from tenants.pages import gate
from tenants.pages.access import managers_only
from tenants.pages.actions import show_refusal, signed_in
from tenants.services.tokens import as_prefixes

_SECRET_COLUMNS = {"password", "digest"}


class OperatorSite(admin.AdminSite):
    """Django's own sign-in and password pages would pass by the mailed code, the limits and the audit trail."""

    site_header = site_title = "context-guru admin"
    index_title = "Hosted service"
    index_template = "tenants/admin/index.html"
    site_url = "/dashboard/"
    enable_nav_sidebar = False

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if request.user.is_authenticated and not self.has_permission(request):
            return managers_only(request)
        return gate.sign_in(request)

    def logout(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return gate.sign_out(request)

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return redirect("settings")

    def index(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return super().index(request, {"recent_changes": AuditEntry.objects.all()[:10]})

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        return super().each_context(request) | {"troubles": health.troubles().values()}


class ReadOnly:
    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class Records(ReadOnly, admin.ModelAdmin):  # type: ignore[type-arg]
    """Rows to read. What changes them is an action that calls a service."""

    list_per_page = 50
    show_facets = admin.ShowFacets.NEVER

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        # A filter such as ?password__startswith= would spell a hash out.
        secret = _SECRET_COLUMNS & set(lookup.split("__"))
        return not secret and request is not None and super().lookup_allowed(lookup, value, request)

    def get_search_results(self, request: HttpRequest, rows: QuerySet[Any], term: str) -> tuple[QuerySet[Any], bool]:
        return super().get_search_results(request, rows, as_prefixes(term))

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        title = str(self.opts.verbose_name_plural).capitalize()
        return super().changelist_view(request, {"title": title, **(extra_context or {})})


class AddsThroughForm(Records):
    """Its Add page is a form whose `save(actor)` calls a service."""

    add_form: Any
    add_title: str

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return signed_in(request).is_manager

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        form = self.add_form(request.POST or None)
        if form.is_valid():
            try:
                form.save(signed_in(request))
            except Refused as refusal:
                show_refusal(form, refusal)
            else:
                messages.success(request, "Saved.")
                return redirect(f"admin:{self.opts.app_label}_{self.opts.model_name}_changelist")
        context = self.admin_site.each_context(request) | {"form": form, "title": self.add_title, "opts": self.opts}
        return TemplateResponse(request, "tenants/admin/add.html", context, status=400 if form.errors else 200)
