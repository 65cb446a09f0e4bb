"""One action, one effect: a form that is sent twice, to any worker, is acted on once.

Each drawing of a page has its own CSRF token, so two posts with one body are one submission. A double click gets the
first click's answer. That may hold a new token or a cookie, so it is sealed under the body, which is never stored.
The return from an identity provider counts as a form, since its code works once.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Self

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.utils import timezone
from django.utils.crypto import salted_hmac
from pydantic import BaseModel

from proxy.ledger.sealing import row_id, seal, unseal
from tenants.once.models import SentForm
from tenants.pages import dead_ends
from tenants.sessions import SessionStore
from tenants.signon.options import CALLBACK_PATH

_SAME_ANSWER_FOR = timedelta(seconds=30)
_PATIENCE_S, _POLL_S = 120, 0.05


def repeatable(response: HttpResponse) -> HttpResponse:
    """Marks the answer to a post that changed nothing, such as a page that asks first."""
    response.is_repeatable = True  # type: ignore[attr-defined]
    return response


class _Answer(BaseModel):
    status: int
    headers: dict[str, str]
    cookies: list[str]
    content: str
    browsers: list[str]
    """The CSRF cookie that was sent, and the one that a sign-in puts in its place."""
    session: str | None

    @classmethod
    def of(cls, request: HttpRequest, response: HttpResponse) -> Self:
        return cls(
            status=response.status_code,
            headers=dict(response.headers),
            cookies=[cookie.OutputString() for cookie in response.cookies.values()],
            content=response.text,
            browsers=[request.COOKIES[settings.CSRF_COOKIE_NAME], request.META["CSRF_COOKIE"]],
            session=request.session.session_key,
        )

    def is_for(self, request: HttpRequest) -> bool:
        """Only for the browser that sent the form, and not after it has signed out."""
        same_browser = request.COOKIES[settings.CSRF_COOKIE_NAME] in self.browsers
        return same_browser and (self.session is None or SessionStore().exists(self.session))

    def response(self) -> HttpResponse:
        response = HttpResponse(self.content, status=self.status, headers=self.headers)
        for cookie in self.cookies:
            response.cookies.load(cookie)
        return response


class OnceMiddleware:
    """It stands outside the session and CSRF middleware, so that it can repeat their cookies."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if _is_from_a_page(request):
            sent = f"{request.get_full_path()} {request.POST.urlencode()}"
        elif _is_from_the_provider(request):
            sent = f"{request.get_full_path()} {request.COOKIES[settings.SESSION_COOKIE_NAME]}"
        else:
            return self._get_response(request)
        secret = salted_hmac("sent form", sent, algorithm="sha256").digest()
        try:
            return _answer_to_a_repeat(request, secret) or self._act(request, secret)
        except (OperationalError, InterfaceError):
            return dead_ends.database_down()

    def _act(self, request: HttpRequest, secret: bytes) -> HttpResponse:
        response, form = self._get_response(request), SentForm.objects.filter(pk=row_id(secret))
        # Whatever happens to the database now, the first click gets its answer.
        with suppress(OperationalError, InterfaceError):
            if response.status_code >= 400 or hasattr(response, "is_repeatable"):
                form.delete()
                return response
            answer, now = _Answer.of(request, response), timezone.now()
            # A page outlives no session. Without one, to send a form again is to ask for another mail.
            kept = timedelta(seconds=settings.SESSION_COOKIE_AGE) if answer.session else _SAME_ANSWER_FOR
            form.update(answer=seal(secret, answer.model_dump_json().encode()), answered_at=now, expires_at=now + kept)
        return response


def _is_from_a_page(request: HttpRequest) -> bool:
    """A program may send the CSRF cookie's own, shorter value, which is the same for all that it sends."""
    return (
        request.method == "POST"
        and not request.path.startswith("/api/")
        and settings.CSRF_COOKIE_NAME in request.COOKIES
        and len(request.POST.get("csrfmiddlewaretoken", "")) == CSRF_TOKEN_LENGTH
    )


def _is_from_the_provider(request: HttpRequest) -> bool:
    cookies = {settings.CSRF_COOKIE_NAME, settings.SESSION_COOKIE_NAME}
    return request.method == "GET" and request.path == f"/{CALLBACK_PATH}" and cookies <= request.COOKIES.keys()


def _answer_to_a_repeat(request: HttpRequest, secret: bytes) -> HttpResponse | None:
    """None for the first to send this form. Others wait for its answer, and take its place if it is refused."""
    now, give_up_at = timezone.now(), time.monotonic() + _PATIENCE_S
    SentForm.objects.filter(expires_at__lt=now).delete()
    SentForm.objects.filter(answered_at__lt=now - _SAME_ANSWER_FOR, answer__isnull=False).update(answer=None)
    unanswered = {"expires_at": now + timedelta(seconds=settings.SESSION_COOKIE_AGE)}
    while True:
        form, is_first = SentForm.objects.get_or_create(pk=row_id(secret), defaults=unanswered)
        if is_first:
            return None
        if form.answered_at or time.monotonic() > give_up_at:
            break
        time.sleep(_POLL_S)
    answer = form.answer and _Answer.model_validate_json(unseal(secret, bytes(form.answer)))
    return answer.response() if answer and answer.is_for(request) else dead_ends.already_sent(request)
