from django.conf import settings
from django.urls import URLPattern, URLResolver, include, path
from django.views.generic import RedirectView

_dashboard: list[URLPattern | URLResolver] = [
    path("", RedirectView.as_view(url="/dashboard/")),
    path("", include("dashboard.pages")),
    path("api/", include("dashboard.api.urls")),
]

urlpatterns = _dashboard if settings.DASHBOARD.dashboard else []
