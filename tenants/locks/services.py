"""Locking and unlocking. Each is audited, which is also how every worker learns of it."""

from typing import Annotated, Literal

from django.utils import timezone
from pydantic import AfterValidator, Field

from proxy.cachemodel.config import known_strategy
from proxy.config import Config
from tenants.locks.models import Lock
from tenants.models import Tenant
from tenants.services import accounts, audit
from tenants.services.fields import Input


class LockChanges(Input):
    """A value locks a setting, and null unlocks it. What is left out stays as it is."""

    preset: Annotated[str, AfterValidator(Config.known_preset)] | None = None
    cache_strategy: Annotated[str, AfterValidator(known_strategy)] | None = None
    tool_filter: Literal[True] | None = None
    """Only `components.toolfilter.remove` applies, and not the account's own list."""
    holdout: Annotated[float, Field(ge=0, le=1)] | None = None


def placed_on(account: Tenant | None) -> LockChanges:
    """An account's own locks, or with None the service's."""
    return LockChanges.model_construct(**{lock.setting: lock.value for lock in Lock.objects.filter(account=account)})


def change(actor: Tenant, account: Tenant | None, changes: LockChanges) -> None:
    audit.require_manager(actor, "lock or unlock a setting")
    with audit.changing():
        account = account and accounts.find(account.pk)
        stored = placed_on(account)
        for setting, value in changes.model_dump(exclude_unset=True).items():
            if value == (before := getattr(stored, setting)):
                continue
            if value is None:
                Lock.objects.filter(account=account, setting=setting).delete()
            else:
                placed = {"value": value, "locked_by": actor.email, "locked_at": timezone.now()}
                Lock.objects.update_or_create(account=account, setting=setting, defaults=placed)
            audit.record(actor, account, f"{setting}_lock", *("" if each is None else each for each in (before, value)))
