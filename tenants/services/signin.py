"""Registering, signing in and passwords. No answer tells a stranger whether an address has an account."""

from datetime import timedelta
from typing import Annotated
from urllib.parse import urlencode

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.hashers import make_password
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import constant_time_compare

from proxy.errors import Refused
from tenants import limits, mail
from tenants.addresses import base_url, client_address, client_network
from tenants.models import BrowserSession, Code, Role, Tenant, Token, digest
from tenants.registration import first_role, require_domain, require_open
from tenants.services import accounts, audit, codes, tokens
from tenants.services.background import later
from tenants.services.fields import Email, Input, Label, Password, text_of
from tenants.sessions import SessionStore, stored_key

_REGISTRATIONS, _PASSWORD_ATTEMPTS, _CODE_ATTEMPTS = 3, 5, 10
"""In a minute."""

Digits = Annotated[str, text_of(64)]


class Registration(Input):
    email: Email
    password: Password
    label: Label = ""
    code: Password = ""
    """The invitation code."""


class EmailAddress(Input):
    email: Email


class Login(EmailAddress):
    password: Password


class Verification(EmailAddress):
    code: Digits


class Reset(Verification):
    new_password: Password


class PasswordChange(Input):
    old_password: Password = ""
    new_password: Password


def register(request: HttpRequest, given: Registration) -> None:
    """Mails a code. The account exists only once that is verified."""
    require_passwords()
    require_open(given.email)
    # A slip costs no attempt. A guess at the invitation code does.
    require_domain(given.email)
    _require_strong(given.password)
    limits.attempt("registrations", _REGISTRATIONS, client_network(request), given.email)
    _require_invitation(given.code)
    password_hash = make_password(given.password)
    mail.require_mail()
    if Tenant.objects.filter(email=given.email).exists():
        body = (
            f"This address already has an account. Sign in, or reset your password, at {base_url(request)}/dashboard/\n"
        )
        mail.send([given.email], "You already have a context-guru account", body)
        return
    digits = codes.issue(given.email, Code.Purpose.REGISTER, password_hash=password_hash, label=given.label)
    codes.send(given.email, Code.Purpose.REGISTER, digits)


def require_passwords(account: Tenant | None = None) -> None:
    """Refuses where the identity provider has taken their place: in the whole service, or for that account."""
    if account.signs_on if account else settings.SIGN_ON.oidc_only:
        who = "This account" if account else "Everyone here"
        raise Refused(403, "sign_on_only", f"{who} signs in with {settings.SIGN_ON.oidc_name}, and has no password.")


def _require_invitation(code: str) -> None:
    options = settings.HOSTED
    invitation = options.cg_register_code if options.cg_register == "invite" else None
    if invitation and not constant_time_compare(code.strip(), invitation.get_secret_value()):
        raise Refused(403, "forbidden", "Registration needs a valid invitation code.")


def _require_strong(password: str) -> None:
    try:
        validate_password(password)
    except ValidationError as error:
        raise Refused(400, "bad_input", " ".join(error.messages)) from None


def begin(request: HttpRequest, given: Login) -> None:
    """A right password earns a mailed code, and no session yet."""
    require_passwords()
    limits.attempt("password attempts", _PASSWORD_ATTEMPTS, client_network(request), given.email)
    tenant = Tenant.objects.filter(email=given.email).first()
    # With no account there is still a password to check, which takes as long.
    if not (tenant or Tenant(password=make_password(None))).check_password(given.password) or tenant is None:
        raise Refused(401, "auth", "That address and password do not match an account.")
    accounts.require_enabled(tenant)
    require_passwords(tenant)
    mail.require_mail()
    codes.send(tenant.email, Code.Purpose.SIGN_IN, codes.issue(tenant.email, Code.Purpose.SIGN_IN))


def send_again(request: HttpRequest, given: EmailAddress) -> None:
    """Another code for a registration or a sign-in that is waiting for one."""
    require_passwords()
    limits.attempt("requests for a code", _REGISTRATIONS, client_network(request), given.email)
    mail.require_mail()

    def mail_a_code() -> None:
        account = Tenant.objects.filter(email=given.email).first()
        purpose = Code.Purpose.SIGN_IN if account else Code.Purpose.REGISTER
        if not (account and account.signs_on) and (digits := codes.renew(given.email, purpose)):
            codes.send(given.email, purpose, digits)

    later(mail_a_code)


def verify(request: HttpRequest, given: Verification, *, first_token: bool = True) -> tuple[Tenant, str | None]:
    """Opens a session. A new account also gets its first token, if that is wanted."""
    limits.attempt("code attempts", _CODE_ATTEMPTS, client_network(request), given.email)
    token = None
    if tenant := Tenant.objects.filter(email=given.email).first():
        codes.redeem(given.email, Code.Purpose.SIGN_IN, given.code)
    else:
        waiting = codes.redeem(given.email, Code.Purpose.REGISTER, given.code)
        require_passwords()
        require_open(given.email)
        role = Role(first_role(given.email))
        with audit.changing():
            tenant = Tenant.objects.create_account(
                given.email, password_hash=waiting.password_hash, label=waiting.label, role=role
            )
            token = tokens.issue(tenant, tenant, "first token") if first_token else None
    open_session(request, tenant)
    return tenant, token


def with_token(request: HttpRequest, token: str) -> Tenant:
    """Only for an account that has no password: a token sits in an agent's settings, where much can read it."""
    require_passwords()
    limits.attempt("password attempts", _PASSWORD_ATTEMPTS, client_network(request))
    found = Token.objects.working().for_agents().filter(digest=digest(token.strip())).first()
    if found is None or (tenant := found.tenant).has_usable_password():
        raise Refused(401, "auth", "Sign in with your address and password.")
    require_passwords(tenant)
    open_session(request, tenant)
    return tenant


def open_session(request: HttpRequest, tenant: Tenant) -> None:
    accounts.require_enabled(tenant)
    SessionStore.clear_expired()
    request.session.flush()
    auth.login(request, tenant)
    if tenant.signs_on:
        request.session.set_expiry(timedelta(seconds=settings.SIGN_ON.oidc_session_age))
    tenant.last_seen_at = now = timezone.now()
    tenant.save(update_fields=["last_seen_at"])
    agent = request.headers.get("user-agent", "")[:300]
    request.session.update({"ip": client_address(request)[:64], "user_agent": agent, "created_at": now.isoformat()})


def end_session(owner: Tenant, session_id: str) -> None:
    ended = [row.delete() for row in owner.sessions.all() if row.public_id == session_id]
    if not ended:
        raise Refused(404, "not_found", "You have no such session.")


def is_current(request: HttpRequest, session: BrowserSession) -> bool:
    return session.pk == stored_key(request.session.session_key)


def change_password(request: HttpRequest, owner: Tenant, given: PasswordChange) -> None:
    """Ends every session but this one."""
    require_passwords(owner)
    _require_strong(given.new_password)
    limits.attempt("password attempts", _PASSWORD_ATTEMPTS, client_network(request), owner.email)
    if owner.has_usable_password() and not owner.check_password(given.old_password):
        raise Refused(403, "forbidden", "The current password is wrong.")
    _set_password(owner, make_password(given.new_password), "changed")
    auth.update_session_auth_hash(request, owner)


def _set_password(owner: Tenant, password_hash: str, how: str) -> None:
    with audit.changing():
        owner.password = password_hash
        owner.save(update_fields=["password"])
        accounts.end_sign_ins(owner)
        audit.record(owner, owner, "password", after=how)


def _mail_reset(request: HttpRequest, email: str) -> None:
    page = f"{base_url(request)}{reverse('new-password')}?{urlencode({'email': email})}"
    codes.send(email, Code.Purpose.RESET, codes.issue(email, Code.Purpose.RESET), page=page)


def ask_for_reset(request: HttpRequest, given: EmailAddress) -> None:
    require_passwords()
    limits.attempt("reset requests", _PASSWORD_ATTEMPTS, client_network(request), given.email)
    mail.require_mail()

    def mail_a_code() -> None:
        account = Tenant.objects.filter(email=given.email, disabled=False).first()
        if account and not account.signs_on:
            _mail_reset(request, given.email)

    later(mail_a_code)


def send_reset(request: HttpRequest, actor: Tenant, target: Tenant) -> None:
    """The owner gets the code: a manager never sees or sets a password."""
    audit.require_manager(actor, "send a password reset")
    accounts.require_enabled(target)
    require_passwords(target)
    _mail_reset(request, target.email)
    with audit.changing():
        audit.record(actor, target, "password_reset", after="code mailed to the owner")


def reset(request: HttpRequest, given: Reset) -> None:
    """Ends every session, and opens none."""
    require_passwords()
    # First, so that a password that is too short does not use the code up.
    _require_strong(given.new_password)
    limits.attempt("code attempts", _CODE_ATTEMPTS, client_network(request), given.email)
    codes.redeem(given.email, Code.Purpose.RESET, given.code)
    _set_password(Tenant.objects.get(email=given.email), make_password(given.new_password), "reset")
