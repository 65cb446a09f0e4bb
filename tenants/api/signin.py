"""The routes that need no session."""

from typing import Literal

from django.contrib import auth
from django.http import HttpRequest
from django.utils import timezone
from ninja import Router, Status

from dashboard.access import Scope
from tenants.api.documents import Document, Done, Instant, NewToken, OneTenant, milliseconds, tenant_document
from tenants.services import codes, signin
from tenants.services.fields import Input, Password, checked

router = Router(tags=["signing in"], auth=Scope.PUBLIC)


class CodeSent(Document):
    next: Literal["verify"] = "verify"
    email: str
    code_expires_at: Instant
    code_valid_secs: int = codes.VALID.seconds
    code_max_attempts: int = codes.MAX_ATTEMPTS


class NewAccount(OneTenant, NewToken):
    pass


class Credentials(Input):
    """An address and its password or, for an account with no password, a token."""

    email: str = ""
    password: str = ""
    token: Password = ""


def _code_sent(email: str) -> CodeSent:
    return CodeSent(email=email, code_expires_at=milliseconds(timezone.now() + codes.VALID))


@router.post("/register", response={201: CodeSent})
def register(request: HttpRequest, given: signin.Registration) -> Status[CodeSent]:
    """Mails a code for /verify."""
    signin.register(request, given)
    return Status(201, _code_sent(given.email))


@router.post("/login", response=CodeSent | OneTenant)
def login(request: HttpRequest, given: Credentials) -> CodeSent | OneTenant:
    """With a password, mails a code for /verify and sets no cookie."""
    if given.token:
        return OneTenant(tenant=tenant_document(signin.with_token(request, given.token)))
    attempt = checked(signin.Login, given.model_dump(exclude={"token"}))
    signin.begin(request, attempt)
    return _code_sent(attempt.email)


@router.post("/verify", response={200: OneTenant, 201: NewAccount})
def verify(request: HttpRequest, given: signin.Verification) -> Status[OneTenant]:
    """Opens a session. After a registration it also gives the account's first token."""
    tenant, token = signin.verify(request, given)
    document = tenant_document(tenant)
    return Status(201, NewAccount(tenant=document, token=token)) if token else Status(200, OneTenant(tenant=document))


@router.post("/logout", response=Done)
def logout(request: HttpRequest) -> Done:
    auth.logout(request)
    return Done()


@router.post("/password-reset", response=Done)
def ask_for_reset(request: HttpRequest, given: signin.EmailAddress) -> Done:
    """Mails a code if the address has an account, and answers the same either way."""
    signin.ask_for_reset(request, given)
    return Done()


@router.post("/password-reset/verify", response=Done)
def reset(request: HttpRequest, given: signin.Reset) -> Done:
    """Ends all of the account's sessions, and opens none."""
    signin.reset(request, given)
    return Done()
