"""What managers do to other accounts and to the service."""

from ninja import Router, Status

from dashboard.access import Scope
from tenants.api.documents import (
    Document,
    Done,
    NewToken,
    OneTenant,
    TenantDocument,
    tenant_document,
    tenant_documents,
)
from tenants.api.me import TokenRequest, new_token
from tenants.models import Service, Tenant
from tenants.services import accounts, configs, purge, signin, tokens
from tenants.services.fields import Input
from tenants.viewer import AccountRequest

router = Router(tags=["managers"], auth=Scope.MANAGER)


class Tenants(Document):
    tenants: list[TenantDocument]


class Confirmation(Input):
    confirm: str
    """The account's address or id."""


class Removed(Done):
    email: str
    purged: dict[str, int]


class DefaultConfig(Input):
    config_yaml: accounts.ConfigText


@router.get("/tenants", response=Tenants)
def get_tenants(request: AccountRequest) -> Tenants:
    return Tenants(tenants=tenant_documents(Tenant.objects.all()))


@router.patch("/tenants/{id}", response=OneTenant)
def patch_tenant(request: AccountRequest, id: str, changes: accounts.Changes) -> OneTenant:
    return OneTenant(tenant=tenant_document(accounts.update(request.auth.owner, accounts.find(id), changes)))


@router.delete("/tenants/{id}", response=Removed)
def delete_tenant(request: AccountRequest, id: str, given: Confirmation) -> Removed:
    """Purges the account, and removes it. Its audit entries stay."""
    purge.require_confirmation(target := accounts.find(id), given.confirm)
    return Removed(status="deleted", email=target.email, purged=purge.delete(request.auth.owner, target))


@router.post("/tenants/{id}/purge", response=Removed)
def purge_tenant(request: AccountRequest, id: str, given: Confirmation) -> Removed:
    """Removes all of the account's data. After a 502, some is still in cold storage: send it again."""
    purge.require_confirmation(target := accounts.find(id), given.confirm)
    return Removed(status="purged", email=target.email, purged=purge.purge(request.auth.owner, target))


@router.post("/tenants/{id}/tokens", response={201: NewToken})
def issue_tenant_token(request: AccountRequest, id: str, given: TokenRequest | None = None) -> Status[NewToken]:
    return new_token(request.auth.owner, accounts.find(id), given)


@router.delete("/tenants/{id}/agent-key", response=Done)
def unbind_tenant_keys(request: AccountRequest, id: str) -> Done:
    tokens.unbind_keys(request.auth.owner, accounts.find(id))
    return Done()


@router.post("/tenants/{id}/password-reset", response=Done)
def send_password_reset(request: AccountRequest, id: str) -> Done:
    """Mails the owner a code."""
    signin.send_reset(request, request.auth.owner, accounts.find(id))
    return Done()


@router.put("/default-config", response=DefaultConfig)
def put_default_config(request: AccountRequest, given: DefaultConfig) -> DefaultConfig:
    """What every account follows, where its own document is silent. /options shows it."""
    configs.set_default(request.auth.owner, given.config_yaml)
    return DefaultConfig(config_yaml=Service.current().default_config)
