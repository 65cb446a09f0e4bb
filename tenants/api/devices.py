"""What `context-guru login` and `logout` call."""

import logging
from typing import Annotated

from django.http import HttpRequest
from django.urls import reverse
from ninja import Router
from pydantic import Field

from dashboard.access import Scope
from tenants import limits
from tenants.addresses import base_url, client_address, client_network
from tenants.api.documents import Document, Done, Instant, milliseconds
from tenants.models import Token, digest
from tenants.services import device_logins, tokens
from tenants.services.fields import Input, Password

router = Router(tags=["logging a machine in"], auth=Scope.PUBLIC)

_STARTS = 120
"""In a minute. A whole office may share one address."""


def _is_news(record: logging.LogRecord) -> bool:
    """A login asks every second until it is confirmed, and Django would warn of each 400."""
    path = getattr(getattr(record, "request", None), "path", "")
    return (path, getattr(record, "status_code", 0)) != ("/api/device/token", 400)


logging.getLogger("django.request").addFilter(_is_news)


class Machine(Input):
    machine: Annotated[str, Field(max_length=64, pattern=r"^\PC+$")]


class Started(Document):
    device_code: str
    user_code: str
    verification_uri: str
    verification_uri_complete: str
    expires_in: int = device_logins.VALID.seconds
    interval: int = 1


class DeviceCode(Input):
    device_code: Password


class Grant(Document):
    access_token: str
    email: str
    expires_at: Instant


class Revocation(Input):
    token: Password
    """Or the device code of a login that is given up."""


@router.post("/device/code", response=Started)
def start_login(request: HttpRequest, given: Machine) -> Started:
    limits.attempt("logins", _STARTS, client_network(request))
    device_code, user_code = device_logins.start(given.machine, client_address(request)[:64])
    page = base_url(request) + reverse("device")
    return Started(
        device_code=device_code,
        user_code=user_code,
        verification_uri=page,
        verification_uri_complete=f"{page}?code={user_code}",
    )


@router.post("/device/token", response=Grant)
def finish_login(request: HttpRequest, given: DeviceCode) -> Grant:
    """Until it is confirmed, a 400: `authorization_pending`, `access_denied` or `expired_token`."""
    owner, token = device_logins.redeem(given.device_code)
    expires_at = Token.objects.get(digest=digest(token)).expires_at
    return Grant(access_token=token, email=owner.email, expires_at=milliseconds(expires_at))


@router.post("/device/revoke", response=Done)
def revoke(request: HttpRequest, given: Revocation) -> Done:
    """Whoever holds a token may end it. One that is unknown gets the same answer."""
    device_logins.cancel(given.token)
    if token := Token.objects.filter(digest=digest(given.token)).first():
        tokens.revoke(token.tenant, token.tenant, token.prefix)
    return Done()
