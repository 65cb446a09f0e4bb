"""A hosted service's pages. They come before the dashboard's own, so that its shell is behind the gate."""

from django.conf import settings as server
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.urls import include, path
from django.views.decorators.http import require_safe

from dashboard.pages import render_tab
from tenants.admin import site
from tenants.pages import device, feedback, fleet, gate, roster, settings, setup
from tenants.pages.access import manager_required


@require_safe
def _shell(request: HttpRequest) -> HttpResponse:
    return render_tab(request, None, "tenants/shell.html")


urlpatterns = [
    path("dashboard/sign-in/", gate.sign_in, name="sign-in"),
    path("dashboard/register/", gate.register, name="register"),
    path("dashboard/verify/", gate.verify, name="verify"),
    path("dashboard/reset/", gate.ask_for_reset, name="reset"),
    path("dashboard/reset/verify/", gate.new_password, name="new-password"),
    path("dashboard/sign-out/", gate.sign_out, name="sign-out"),
    path("dashboard/", login_required(_shell)),
    path("dashboard/setup/", login_required(setup.setup), name="setup"),
    path(f"dashboard/setup/{fleet.FILE}", manager_required(fleet.download), name="fleet-file"),
    path("dashboard/device/", login_required(device.confirm_login), name="device"),
    path("dashboard/settings/", login_required(settings.own_settings), name="settings"),
    path("dashboard/feedback/", login_required(feedback.feedback_tab), name="feedback"),
    path("dashboard/tenants/", manager_required(roster.roster), name="tenants"),
    path("dashboard/tenants/<slug:id>/", manager_required(roster.account), name="tenant"),
    path("admin/", site.urls),
]
if server.SIGN_ON.oidc_issuer:
    urlpatterns.append(path("", include("tenants.signon.views")))
