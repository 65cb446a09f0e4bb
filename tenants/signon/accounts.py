"""The account of a person whom the provider has signed on. It is known by issuer and subject, and not by address."""

import logging

from django.conf import settings
from django.contrib.auth.hashers import make_password

from proxy.errors import Refused
from tenants import registration
from tenants.models import Code, Role, Tenant
from tenants.services import accounts, audit
from tenants.signon import groups
from tenants.signon.claims import Person

log = logging.getLogger(__name__)


def admit(person: Person) -> Tenant:
    """Finds, links or makes the account, and brings it up to date. A refusal changes nothing."""
    with audit.changing():
        known = Tenant.objects.filter(issuer=settings.SIGN_ON.oidc_issuer, subject=person.subject).first()
        account = known or _link(person)
        accounts.require_enabled(account)
        _follow_address(account, person.email)
        groups.follow(account, person.groups)
    return account


def _link(person: Person) -> Tenant:
    issuer, name = settings.SIGN_ON.oidc_issuer, settings.SIGN_ON.oidc_name
    if not (issuer and person.email):
        raise Refused(403, "forbidden", f"No verified address came from {name}. Verify yours there, or ask a manager.")
    account = Tenant.objects.filter(email=person.email).first() or _create(person.email, person.name)
    if account.issuer == issuer:
        # A leaver's address may be given to a newcomer.
        raise Refused(
            403, "forbidden", f"The account of {person.email} belongs to another user of {name}. Ask a manager."
        )
    _set_identity(account, issuer, person.subject)
    return account


def _create(email: str, name: str) -> Tenant:
    registration.require_open(email)
    registration.require_domain(email)
    if registration.registration() == "invite":
        raise Refused(
            403, "forbidden", "Registration needs an invitation, so an account must be made before it signs on."
        )
    role = Role(registration.first_role(email))
    return Tenant.objects.create_account(email, password_hash=make_password(None), label=name, role=role)


def unlink(account: Tenant) -> None:
    """The next sign-on with its verified address links it anew."""
    with audit.changing():
        _set_identity(account, "", "")


def _set_identity(account: Tenant, issuer: str, subject: str) -> None:
    before, after = f"{account.issuer} {account.subject}", f"{issuer} {subject}"
    audit.record(None, account, "sign_on", before.strip(), after.strip())
    account.issuer, account.subject = issuer, subject
    account.save(update_fields=["issuer", "subject"])
    accounts.end_sign_ins(account)


def _follow_address(account: Tenant, email: str | None) -> None:
    if email is None or email == account.email:
        return
    if Tenant.objects.filter(email=email).exists() or not registration.is_in_domains(email):
        log.warning("Account %s keeps its address: the new one is taken, or outside --register-domains", account.pk)
        return
    Code.objects.filter(email__in=[account.email, email]).delete()
    audit.record(None, account, "email", account.email, email)
    account.email = email
    account.save(update_fields=["email"])
