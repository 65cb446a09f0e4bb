from django.conf import settings
from django.urls import URLPattern, URLResolver

_dashboard: list[URLPattern | URLResolver] = []

urlpatterns = _dashboard if settings.DASHBOARD.dashboard else []
