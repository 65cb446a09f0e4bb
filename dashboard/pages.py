"""The page: one shell, in which a module or a Django view draws each tab."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.views.decorators.http import require_safe
from django.views.generic import RedirectView

from dashboard.filters import DIMENSIONS
from dashboard.navigation import GROUPS, OVERVIEW_PANELS, TABS
from dashboard.vocabulary import vocabulary
from proxy.savings import LINES

POLICY = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"


def render_tab(
    request: HttpRequest,
    tab_id: str | None,
    template: str,
    context: Mapping[str, Any] | None = None,
    *,
    status: int = 200,
) -> HttpResponse:
    """Renders a template that extends dashboard/shell.html, as that tab. Pass None for a page that is no tab."""
    tab = {tab.id: tab for tab in TABS}[tab_id] if tab_id else None
    layout = {
        "home": reverse("dashboard"),
        "groups": GROUPS,
        "tabs": [asdict(tab) for tab in TABS],
        "panels": OVERVIEW_PANELS,
        "filters": [asdict(each) for each in DIMENSIONS.values()],
        "lines": [{"name": name, "label": line.label} for name, line in LINES.items()],
        "vocabulary": vocabulary(),
        "page": tab_id,
    }
    response = render(request, template, {"tab": tab, "layout": layout, **(context or {})}, status=status)
    response.headers["Content-Security-Policy"] = POLICY
    return response


@require_safe
def shell(request: HttpRequest) -> HttpResponse:
    return render_tab(request, None, "dashboard/shell.html")


urlpatterns = [
    path("dashboard/", shell, name="dashboard"),
    path("dashboard/home.html", RedirectView.as_view(pattern_name="dashboard")),
]
