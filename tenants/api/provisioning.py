"""Accounts, for a manager's script. It sees no money or configuration here."""

from ninja import Router, Status

from dashboard.access import Scope
from tenants.api.documents import Account, Document
from tenants.models import Tenant
from tenants.services import provisioning
from tenants.viewer import AccountRequest

router = Router(tags=["scripts"], auth=Scope.MANAGER)


class OneAccount(Document):
    account: Account


class Accounts(Document):
    accounts: list[Account]


def _document(account: Tenant) -> Account:
    return Account.model_validate(vars(account) | {"team": account.team_name})


@router.get("/accounts", response=Accounts)
def list_accounts(request: AccountRequest) -> Accounts:
    return Accounts(accounts=[*map(_document, Tenant.objects.select_related("team"))])


@router.post("/accounts", response={200: OneAccount, 201: OneAccount})
def create_account(request: AccountRequest, given: provisioning.NewAccount) -> Status[OneAccount]:
    """If the address has an account already, the answer is 200 and that account, unchanged."""
    account, is_new = provisioning.create(request.auth.owner, given)
    return Status(201 if is_new else 200, OneAccount(account=_document(account)))


@router.patch("/accounts/{id}", response=OneAccount)
def change_account(request: AccountRequest, id: str, changes: provisioning.AccountChanges) -> OneAccount:
    """Takes an address in place of the id too."""
    return OneAccount(account=_document(provisioning.change(request.auth.owner, id, changes)))
