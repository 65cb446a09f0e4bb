"""The pages in front of the dashboard and the admin site."""

from typing import Any
from urllib.parse import urlencode

from django import forms
from django.conf import settings
from django.contrib import auth, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from dashboard import health
from tenants.pages.actions import Action, new_password_field, password_field, serve
from tenants.pages.dead_ends import dead_end
from tenants.pages.setup import setup_page
from tenants.registration import awaited_manager, registration
from tenants.services import signin
from tenants.services.fields import checked


def _email_field(autocomplete: str = "username") -> forms.EmailField:
    return forms.EmailField(label="Email", widget=forms.EmailInput({"autocomplete": autocomplete, "autofocus": True}))


def destination(request: HttpRequest) -> str:
    wanted = request.GET.get("next", "")
    if wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, allowed_hosts=None):
        return wanted
    return reverse("admin:index" if request.path.startswith("/admin/") else "dashboard")


def _next_step(request: HttpRequest, page: str, email: str) -> HttpResponse:
    return redirect(f"{reverse(page)}?{urlencode({'email': email, 'next': destination(request)})}")


class SignIn(Action):
    username = _email_field()
    password = password_field("Password", "current-password")

    def act(self) -> HttpResponse:
        given = checked(
            signin.Login, {"email": self.cleaned_data["username"], "password": self.cleaned_data["password"]}
        )
        signin.begin(self.request, given)
        return _next_step(self.request, "verify", given.email)


class Register(Action):
    email = _email_field("email")
    label = forms.CharField(label="Name", required=False, help_text="Yours or your team's, as managers will see it.")
    password = new_password_field("Password")
    code = password_field("Invitation code", "off")

    def prepare(self) -> None:
        if registration() != "invite":
            del self.fields["code"]
        if domains := settings.HOSTED.register_domains:
            self.fields["email"].help_text = f"An address at {' or '.join(domains)}."

    def act(self) -> HttpResponse:
        signin.register(self.request, given := checked(signin.Registration, self.cleaned_data))
        return _next_step(self.request, "verify", given.email)


class Verify(Action):
    email = forms.EmailField(label="Email", widget=forms.EmailInput({"autocomplete": "username"}))
    code = forms.CharField(
        widget=forms.TextInput({"autocomplete": "one-time-code", "inputmode": "numeric", "autofocus": True})
    )

    def prepare(self) -> None:
        self.initial["email"] = self.request.GET.get("email", "")

    def act(self) -> HttpResponse:
        is_for_a_login = destination(self.request).startswith(reverse("device"))
        given = checked(signin.Verification, self.cleaned_data)
        _, token = signin.verify(self.request, given, first_token=not is_for_a_login)
        return setup_page(self.request, token) if token else redirect(destination(self.request))


class SendAgain(Action):
    done = "If that address was waiting for a code, a new one is on its way. If none comes, start again."
    email = forms.CharField(widget=forms.HiddenInput)

    def prepare(self) -> None:
        self.initial["email"] = self.request.GET.get("email", "")

    def act(self) -> None:
        signin.send_again(self.request, checked(signin.EmailAddress, self.cleaned_data))


class AskForReset(Action):
    email = _email_field()

    def prepare(self) -> None:
        self.initial["email"] = self.request.GET.get("email", "")

    def act(self) -> HttpResponse:
        signin.ask_for_reset(self.request, given := checked(signin.EmailAddress, self.cleaned_data))
        return _next_step(self.request, "new-password", given.email)


class NewPasswordForm(Verify):
    new_password = new_password_field()

    def act(self) -> HttpResponse:
        signin.reset(self.request, checked(signin.Reset, self.cleaned_data))
        messages.success(self.request, "Your password is changed. Sign in with it.")
        return redirect(f"{reverse('sign-in')}?{urlencode({'next': destination(self.request)})}")


def _page(request: HttpRequest, name: str, form: type[Action], **others: type[Action]) -> HttpResponse:
    # `verify` stays, for a code from the server's shell.
    if settings.SIGN_ON.oidc_only and name not in ("sign_in", "verify"):
        text = f"Everyone signs in with {settings.SIGN_ON.oidc_name}."
        return dead_end(403, "There are no passwords here", text, "Sign in", reverse("sign-in"))
    context: dict[str, Any] = {
        "registration": registration(),
        "awaits_manager": bool(awaited_manager()),
        "sign_on": settings.SIGN_ON,
        "next": destination(request),
        "troubles": health.troubles().values(),
    }
    return serve(request, None, f"tenants/gate/{name}.html", {"form": form, **others}, context)


def sign_in(request: HttpRequest) -> HttpResponse:
    if request.user.is_authenticated and request.method == "GET":
        return redirect(destination(request))
    return _page(request, "sign_in", SignIn)


def register(request: HttpRequest) -> HttpResponse:
    return _page(request, "register", Register)


def verify(request: HttpRequest) -> HttpResponse:
    return _page(request, "verify", Verify, again=SendAgain)


def ask_for_reset(request: HttpRequest) -> HttpResponse:
    return _page(request, "reset", AskForReset)


def new_password(request: HttpRequest) -> HttpResponse:
    return _page(request, "new_password", NewPasswordForm)


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    auth.logout(request)
    return redirect("sign-in")
