from django.conf import settings
from django.urls import URLPattern, URLResolver, include, path
from django.views.generic import RedirectView

_dashboard: list[URLPattern | URLResolver] = [
    path("", RedirectView.as_view(url="/dashboard/")),
    path("", include("dashboard.pages")),
    path("", include("dashboard.coldstore.page")),
    path("api/", include("dashboard.api.urls")),
]

if settings.HOSTED.upstreams:
    _dashboard[:0] = [path("", include(each)) for each in ("tenants.urls", "tenants.budgets.pages")]
    if settings.DASHBOARD.dashboard:
        handler400 = "tenants.pages.dead_ends.bad_request"
        handler403 = "tenants.pages.dead_ends.forbidden"
        handler404 = "tenants.pages.dead_ends.not_found"
        handler500 = "tenants.pages.dead_ends.server_error"
elif settings.LOCAL_ADMIN:
    from tenants.admin.local import site

    _dashboard.append(path("admin/", site.urls))

urlpatterns = _dashboard if settings.DASHBOARD.dashboard else []
