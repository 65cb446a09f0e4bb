"""What a provider's claims say of a person. Providers differ, and only this file knows how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from pydantic import TypeAdapter, ValidationError

from tenants.models import LABEL_LENGTH, SUBJECT_LENGTH
from tenants.services.fields import Email

GOOGLE = "https://accounts.google.com"

Claims = Mapping[str, Any]


@dataclass(frozen=True)
class Person:
    subject: str
    email: str | None
    """Only one that the provider vouches for."""
    name: str
    groups: frozenset[str] | None
    """None if the provider did not say."""


def person(sources: Sequence[Claims]) -> Person:
    """From the ID token, and then from the user info if that was asked for."""
    subject = sources[0]["sub"]
    if not (0 < len(subject) <= SUBJECT_LENGTH and subject.isprintable()):
        raise ValueError("the subject cannot be stored")
    name = next((str(each["name"]) for each in sources if each.get("name")), "")
    return Person(
        subject=subject,
        email=next(filter(None, map(_verified_address, sources)), None),
        name="".join(filter(str.isprintable, name)).strip()[:LABEL_LENGTH],
        groups=next((groups for groups in map(_groups, sources) if groups is not None), None),
    )


def is_enough(claims: Claims) -> bool:
    return bool(_verified_address(claims)) and not (settings.SIGN_ON.uses_groups and _groups(claims) is None)


def _verified_address(claims: Claims) -> str | None:
    address = claims.get("email")
    # Entra has xms_edov in place of email_verified, and some providers send either as text.
    verified = str(claims.get("email_verified", claims.get("xms_edov"))).lower() in ("true", "1")
    # Outside ASCII, lower case can turn one address into another.
    if not (verified and isinstance(address, str) and address.isascii()):
        return None
    # A private Google account keeps a verified work address after its owner has left. It has no `hd`.
    if settings.SIGN_ON.oidc_issuer == GOOGLE and not (claims.get("hd") or address.endswith("@gmail.com")):
        return None
    try:
        return TypeAdapter[str](Email).validate_python(address)
    except ValidationError:
        return None


def _groups(claims: Claims) -> frozenset[str] | None:
    match claims.get(settings.SIGN_ON.oidc_groups_claim):
        case str(group):
            return frozenset([group])
        case list(groups):
            return frozenset(group for group in groups if isinstance(group, str))
    return None
