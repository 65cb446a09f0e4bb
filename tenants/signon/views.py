"""The way to the provider, and the way back."""

import logging
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_GET

from proxy.errors import Refused
from tenants import limits
from tenants.addresses import base_url, client_network
from tenants.once.middleware import repeatable
from tenants.pages.dead_ends import dead_end
from tenants.pages.gate import destination
from tenants.services import signin
from tenants.sessions import SessionStore
from tenants.signon import accounts, provider
from tenants.signon.options import CALLBACK_PATH

log = logging.getLogger(__name__)

_STARTS = 300
"""In a minute from one address, which a whole office may share."""
_WAITS_S = 3600
_DESTINATIONS, _TABS = "destinations", 10


@require_GET
@ensure_csrf_cookie
def start(request: HttpRequest) -> HttpResponse:
    """Reached by a link: a browser would hold a form's redirect, and the provider's own, to `form-action`."""
    wanted = destination(request)
    if request.user.is_authenticated:
        return redirect(wanted)
    try:
        limits.attempt("sign-ons", _STARTS, client_network(request))
        url, state = provider.begin(request, base_url(request) + reverse("sign-on-callback"))
    except Refused as refusal:
        return _failed(refusal, wanted)
    SessionStore.clear_expired()
    request.session[_DESTINATIONS] = [*request.session.get(_DESTINATIONS, []), (state, wanted)][-_TABS:]
    request.session.set_expiry(_WAITS_S)
    return redirect(url)


@require_GET
def callback(request: HttpRequest) -> HttpResponse:
    destinations = request.session.get(_DESTINATIONS, [])
    wanted = dict(destinations).get(request.GET.get("state"), reverse("dashboard"))
    if request.user.is_authenticated:
        return repeatable(redirect(wanted))
    try:
        account = accounts.admit(provider.finish(request))
        is_new = account.last_login is None and not account.tokens.exists()
        signin.open_session(request, account)
    except Refused as refusal:
        log.info("A sign-on was refused: %s", refusal)
        return _failed(refusal, wanted)
    # Other tabs may still be at the provider.
    request.session[_DESTINATIONS] = destinations
    return redirect("setup" if is_new and wanted == reverse("dashboard") else wanted)


def _failed(refusal: Refused, wanted: str) -> HttpResponse:
    title = "Sign-on is unavailable" if refusal.status >= 500 else "You were not signed in"
    again = f"{reverse('sign-in')}?{urlencode({'next': wanted})}"
    return dead_end(refusal.status, title, str(refusal), "Back to signing in", again)


urlpatterns = [
    path("dashboard/sign-on/", start, name="sign-on"),
    path(CALLBACK_PATH, callback, name="sign-on-callback"),
]
