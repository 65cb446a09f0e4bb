"""Pages for when the one that was asked for cannot be given. Each says why, and has a way on."""

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import reverse

from dashboard.pages import POLICY


def dead_end(status: int, title: str, text: str, way_on: str = "Go to the dashboard", to: str = "") -> HttpResponse:
    # Rendered without the request, whose user may be what cannot be read.
    context = {"title": title, "text": text, "way_on": way_on, "to": to or reverse("dashboard")}
    page = render_to_string("tenants/dead_end.html", context)
    return HttpResponse(page, status=status, headers={"Content-Security-Policy": POLICY})


def _page_of_the_form(request: HttpRequest) -> str:
    has_a_page = request.method != "GET" and request.path not in (reverse("sign-out"), reverse("admin:logout"))
    return request.get_full_path() if has_a_page else ""


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    text = "Nothing was changed. You may have signed in or out in another tab, or this browser refuses cookies."
    return dead_end(403, "That form is out of date", text, "Open the page again", _page_of_the_form(request))


def already_sent(request: HttpRequest) -> HttpResponse:
    text = "It was not acted on a second time. If it made a token, that cannot be shown again."
    return dead_end(409, "That form was already sent", text, "Open the page again", _page_of_the_form(request))


def database_down() -> HttpResponse:
    return HttpResponse(render_to_string("tenants/database_down.html"), status=503, headers={"Retry-After": "10"})


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return dead_end(400, "That request cannot be read", "Its address may be wrong, or it may hold too much.")


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return dead_end(403, "That is not allowed", "Nothing was changed.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return dead_end(404, "There is no such page", "The link may be wrong, or what it showed may have been deleted.")


def server_error(request: HttpRequest) -> HttpResponse:
    return dead_end(500, "The server failed", "Its log has the cause. Tell whoever runs this service.")
