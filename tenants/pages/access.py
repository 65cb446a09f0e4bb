"""Who may open a page. For any signed-in user, that is Django's `login_required`."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse

from dashboard.pages import render_tab
from tenants.budgets.wording import Banner, banners
from tenants.pages.actions import signed_in


def managers_only(request: HttpRequest) -> HttpResponse:
    return render_tab(request, None, "tenants/managers_only.html", status=403)


def manager_required(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @login_required
    @wraps(view)
    def guarded(request: HttpRequest, **arguments: Any) -> HttpResponse:
        return view(request, **arguments) if signed_in(request).is_manager else managers_only(request)

    return guarded


def hosted_shell(request: HttpRequest) -> dict[str, object]:
    """A context processor, through which the dashboard's own pages get the account menu and banners."""

    def budget_banners() -> list[Banner]:
        return banners(signed_in(request)) if request.user.is_authenticated else []

    return {"shell": "tenants/shell.html", "budget_banners": budget_banners}
