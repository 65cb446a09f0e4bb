"""Six-digit codes that prove who reads an address."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.db.models import F
from django.utils import timezone
from django.utils.crypto import constant_time_compare, salted_hmac

from proxy.errors import Refused
from tenants import mail
from tenants.models import Code

VALID = timedelta(minutes=5)
MAX_ATTEMPTS = 5
_RENEWABLE_FOR = timedelta(hours=1)
_ACTIONS = {
    Code.Purpose.REGISTER: "confirm your address",
    Code.Purpose.SIGN_IN: "sign in",
    Code.Purpose.RESET: "choose a new password",
}


def _digest(email: str, purpose: str, digits: str) -> str:
    # Keyed, because a million guesses would undo a plain hash.
    return salted_hmac(f"code:{purpose}:{email}", digits, algorithm="sha256").hexdigest()


def _new_digits() -> str:
    return f"{secrets.randbelow(10**6):06}"


def issue(email: str, purpose: Code.Purpose, *, password_hash: str = "", label: str = "") -> str:
    """Replaces any earlier code for that purpose."""
    digits, now = _new_digits(), timezone.now()
    fresh = {"digest": _digest(email, purpose, digits), "expires_at": now + VALID, "attempts": 0}
    with transaction.atomic():
        Code.objects.filter(expires_at__lt=now - _RENEWABLE_FOR).delete()
        waiting = {"password_hash": password_hash, "label": label}
        Code.objects.update_or_create(email=email, purpose=purpose, defaults=fresh | waiting)
    return digits


def renew(email: str, purpose: Code.Purpose) -> str | None:
    """New digits for a code that is waiting. Anyone may ask, so the wrong tries so far still count."""
    digits, now = _new_digits(), timezone.now()
    waiting = Code.objects.filter(
        email=email, purpose=purpose, attempts__lt=MAX_ATTEMPTS, expires_at__gt=now - _RENEWABLE_FOR
    )
    return digits if waiting.update(digest=_digest(email, purpose, digits), expires_at=now + VALID) else None


def send(email: str, purpose: Code.Purpose, digits: str, *, page: str = "") -> None:
    """`page` is where to enter it, for a reader who may not have that open."""
    action, where = _ACTIONS[purpose], f"Enter it here, or ask there for a new one:\n{page}\n\n" if page else ""
    body = (
        f"To {action}, enter this code:\n\n    {digits}\n\n{where}"
        f"It works once, for {VALID.seconds // 60} minutes. If you did not ask for it, give it to nobody.\n"
    )
    mail.send([email], f"Your context-guru code to {action}", body)


def redeem(email: str, purpose: Code.Purpose, digits: str) -> Code:
    live = Code.objects.filter(email=email, purpose=purpose, expires_at__gt=timezone.now())
    # The attempt is counted before it is judged, so that guesses sent together cannot share one.
    counted = live.filter(attempts__lt=MAX_ATTEMPTS).update(attempts=F("attempts") + 1)
    code = live.first() if counted else None
    right = code and constant_time_compare(code.digest, _digest(email, purpose, digits))
    if not (code and right and live.filter(digest=code.digest).delete()[0]):
        raise Refused(401, "bad_code", "That code is wrong or has expired.")
    return code
