"""Forms that call a service, and pages that hold several of them."""

from collections.abc import Mapping
from typing import Any, ClassVar

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from dashboard.pages import render_tab
from proxy.errors import Refused
from tenants.models import Tenant
from tenants.pages.editing import EditForm


def signed_in(request: HttpRequest) -> Tenant:
    assert isinstance(request.user, Tenant)
    return request.user


def show_refusal(form: forms.BaseForm, refusal: Refused) -> None:
    """Beside the field that it names, if it names one."""
    name, _, rest = str(refusal).partition(": ")
    form.add_error(*(name, rest[:1].upper() + rest[1:]) if name in form.fields else (None, str(refusal)))


def password_field(label: str, autocomplete: str, **options: Any) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": autocomplete})
    return forms.CharField(label=label, strip=False, widget=widget, **options)


def new_password_field(label: str = "New password") -> forms.CharField:
    return password_field(label, "new-password", min_length=8, help_text="At least 8 characters.")


class Action(forms.Form):
    """The rules are the service's. A form only lays the fields out."""

    done: ClassVar[str] = "Saved."
    status = 200

    def __init__(self, request: HttpRequest, *, name: str = "form", account: Tenant | None = None) -> None:
        self.request, self.name, self._account = request, name, account
        posted = request.method == "POST" and request.POST.get("action", "form") == name
        super().__init__(request.POST if posted else None, auto_id=f"{name}-%s", label_suffix="")
        self.prepare()

    @property
    def actor(self) -> Tenant:
        return signed_in(self.request)

    @property
    def account(self) -> Tenant:
        """The one acted on."""
        return self._account or self.actor

    def prepare(self) -> None:
        """Sets the choices and the initial values."""

    def act(self) -> HttpResponse | None:
        """None goes back to the page, which says `done`."""
        raise NotImplementedError

    def outcome(self) -> HttpResponse | None:
        """None if the form, now with its errors, is to be shown again."""
        self.status = 400
        if not self.is_valid():
            return None
        try:
            response = self.act()
        except Refused as refusal:
            show_refusal(self, refusal)
            self.status = refusal.status
            return None
        if response is None:
            messages.success(self.request, self.done)
        return response or redirect(self.request.get_full_path())


class EditAction(EditForm, Action):
    """An action that changes stored values, which `prepare` puts in `initial`."""

    def __init__(self, request: HttpRequest, *, name: str = "form", account: Tenant | None = None) -> None:
        super().__init__(request, name=name, account=account)
        self.remember_values()


def serve(
    request: HttpRequest,
    tab: str | None,
    template: str,
    actions: Mapping[str, type[Action]],
    context: Mapping[str, Any] | None = None,
    account: Tenant | None = None,
) -> HttpResponse:
    """Runs the form that a POST names in `action`. The template finds them all in `forms`."""
    laid_out = {name: action(request, name=name, account=account) for name, action in actions.items()}
    posted = next((form for form in laid_out.values() if form.is_bound), None)
    if posted and (response := posted.outcome()):
        return response
    status = posted.status if posted else 400 if request.method == "POST" else 200
    return render_tab(request, tab, template, {"forms": laid_out, "failed": posted, **(context or {})}, status=status)
