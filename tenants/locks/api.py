"""The routes with which managers lock settings."""

from ninja import Router

from dashboard.access import Scope
from tenants.locks import services
from tenants.locks.services import LockChanges
from tenants.services import accounts
from tenants.viewer import AccountRequest

router = Router(tags=["locks"], auth=Scope.MANAGER)


@router.get("/locks", response=LockChanges)
def get_service_locks(request: AccountRequest) -> LockChanges:
    """What is locked for every account."""
    return services.placed_on(None)


@router.patch("/locks", response=LockChanges)
def patch_service_locks(request: AccountRequest, changes: LockChanges) -> LockChanges:
    services.change(request.auth.owner, None, changes)
    return services.placed_on(None)


@router.get("/tenants/{id}/locks", response=LockChanges)
def get_account_locks(request: AccountRequest, id: str) -> LockChanges:
    """What is locked for this account alone. Each beats the service's lock of that setting."""
    return services.placed_on(accounts.find(id))


@router.patch("/tenants/{id}/locks", response=LockChanges)
def patch_account_locks(request: AccountRequest, id: str, changes: LockChanges) -> LockChanges:
    services.change(request.auth.owner, account := accounts.find(id), changes)
    return services.placed_on(account)
