"""The page on which a person confirms `context-guru login`."""

from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from dashboard.pages import render_tab
from proxy.errors import Refused
from tenants.addresses import client_address
from tenants.pages.actions import Action, serve, signed_in
from tenants.pages.dead_ends import dead_end
from tenants.pages.tokens import lifetime_field
from tenants.services import device_logins

_PAGE = "tenants/gate/device.html"


class Answer(Action):
    def prepare(self) -> None:
        self.fields["days"] = lifetime_field()

    def act(self) -> HttpResponse:
        is_confirmed, code = "confirm" in self.data, self.request.GET["code"]
        device_logins.answer(self.actor, code, is_confirmed=is_confirmed, days=self.cleaned_data["days"])
        if is_confirmed:
            return dead_end(200, "The login is confirmed", "Go back to your terminal. You can close this page.")
        return dead_end(200, "The login was denied", "That machine gets no token.")


def confirm_login(request: HttpRequest) -> HttpResponse:
    if not (code := request.GET.get("code", "").strip()):
        return render_tab(request, None, _PAGE)
    try:
        login = device_logins.find(signed_in(request), code)
    except Refused as refusal:
        return dead_end(refusal.status, "No login is waiting", str(refusal), "Type a code", reverse("device"))
    context = {"login": login, "code": code.upper(), "is_elsewhere": login.ip != client_address(request)}
    return serve(request, None, _PAGE, {"form": Answer}, context)
