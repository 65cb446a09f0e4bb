"""What a manager's script may do to accounts. None of it makes or touches a manager, or gives a way in."""

from typing import Annotated, Literal

from django.conf import settings
from django.contrib.auth.hashers import make_password

from proxy.errors import Refused
from tenants.models import Role, Tenant
from tenants.registration import require_domain
from tenants.services import accounts, audit
from tenants.services.fields import Email, Input, Label, Storable, text_of


class NewAccount(Input):
    email: Email
    label: Label = ""
    role: Literal["user", "lead"] = "user"
    team: Label = ""
    """By name. A new name makes the team."""


class AccountChanges(Input):
    """What is left out, or null, stays as it is."""

    role: Literal["user", "lead"] | None = None
    team: Label | None = None
    """An empty one takes the account out of its team."""
    disabled: bool | None = None
    disabled_reason: Annotated[str, text_of(500), Storable] | None = None


def create(actor: Tenant, given: NewAccount) -> tuple[Tenant, bool]:
    """The account, and whether it is new. One that exists stays as it is, so a leaver is not let back in.

    It has no password and no token: its owner gets in by proving the address.
    """
    audit.require_manager(actor, "create an account")
    with audit.changing():
        if account := Tenant.objects.filter(email=given.email).first():
            return account, False
        require_domain(given.email)
        if given.email == settings.HOSTED.manager_email:
            raise Refused(403, "forbidden", "That address is kept for this service's manager, who registers it.")
        account = Tenant.objects.create_account(
            given.email, password_hash=make_password(None), label=given.label, role=Role(given.role), by=actor
        )
        return accounts.update(actor, account, accounts.Changes(team=given.team)), True


def change(actor: Tenant, id_or_email: str, changes: AccountChanges) -> Tenant:
    with audit.changing():
        by_address = "\0" not in id_or_email and Tenant.objects.filter(email=id_or_email.lower()).first()
        account = by_address or accounts.find(id_or_email)
        if account.role == Role.MANAGER:
            raise Refused(403, "forbidden", "A manager's account is changed only on the Tenants tab.")
        return accounts.update(actor, account, accounts.Changes(**changes.model_dump()))
