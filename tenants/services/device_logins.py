"""`context-guru login`, by the device flow of RFC 8628.

The command holds a secret device code. The person confirms its short user code in a signed-in browser. The token is
made only when the command comes for it, so none is ever stored, and none is left over from a command that gave up.
"""

import secrets
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from proxy.errors import Refused
from tenants import limits
from tenants.models import DeviceLogin, Tenant, digest
from tenants.services import accounts, audit, tokens

VALID = timedelta(minutes=10)
_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"
"""They spell no word, and look like no digit."""
_LOOK_UPS = 20
"""In a minute."""
_GONE = "That code is wrong, has expired or was answered already. To start again, run `context-guru login`."


def start(machine: str, ip: str) -> tuple[str, str]:
    """The device code and the user code."""
    device_code, now = secrets.token_urlsafe(32), timezone.now()
    user_code = "-".join("".join(secrets.choice(_LETTERS) for _ in range(4)) for _ in range(2))
    DeviceLogin.objects.filter(expires_at__lt=now).delete()
    DeviceLogin.objects.create(
        device_digest=digest(device_code),
        user_digest=_user_digest(user_code),
        machine=machine,
        ip=ip,
        expires_at=now + VALID,
    )
    return device_code, user_code


def _user_digest(typed: str) -> str:
    return digest("".join(filter(str.isalnum, typed.upper())))


def _waiting(user_code: str) -> QuerySet[DeviceLogin]:
    return DeviceLogin.objects.filter(user_digest=_user_digest(user_code), tenant=None, expires_at__gt=timezone.now())


def find(viewer: Tenant, user_code: str) -> DeviceLogin:
    limits.attempt("login codes", _LOOK_UPS, viewer.pk)
    if not (login := _waiting(user_code).first()):
        raise Refused(404, "not_found", _GONE)
    return login


def answer(owner: Tenant, user_code: str, *, is_confirmed: bool, days: int | None = None) -> None:
    """The first answer stands."""
    if not _waiting(user_code).update(tenant=owner, is_confirmed=is_confirmed, token_days=days):
        raise Refused(404, "not_found", _GONE)


def redeem(device_code: str) -> tuple[Tenant, str]:
    """The account and its new token, once. The refusals are worded as the RFC has them."""
    found = DeviceLogin.objects.filter(device_digest=digest(device_code), expires_at__gt=timezone.now())
    if not (login := found.select_related("tenant").first()):
        raise Refused(400, "bad_code", "expired_token")
    if not (owner := login.tenant):
        raise Refused(400, "bad_code", "authorization_pending")
    if not login.is_confirmed:
        raise Refused(400, "bad_code", "access_denied")
    accounts.require_enabled(owner)
    with audit.changing():
        if not found.delete()[0]:
            raise Refused(400, "bad_code", "expired_token")
        return owner, tokens.issue(owner, owner, f"login on {login.machine}", days=login.token_days)


def cancel(device_code: str) -> None:
    DeviceLogin.objects.filter(device_digest=digest(device_code)).delete()
