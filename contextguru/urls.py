from django.conf import settings
from django.urls import URLPattern, URLResolver, include, path

_dashboard: list[URLPattern | URLResolver] = [
    path("", include("dashboard.pages")),
    path("api/", include("dashboard.api.urls")),
]

urlpatterns = _dashboard if settings.DASHBOARD.dashboard else []
