"""Which locks hold for an account, and what they make of its configuration."""

import logging
from collections.abc import Iterable, Mapping
from functools import lru_cache

from django.db.models import Q

from proxy.choices import Locks
from proxy.config import Config
from proxy.errors import Refused
from tenants.locks.models import Lock, Setting
from tenants.models import Tenant
from tenants.services import configs

log = logging.getLogger(__name__)


def holding(account: Tenant, among: Iterable[Lock] | None = None) -> dict[str, Lock]:
    """By setting. The account's own lock beats the service's. `among` is every lock, for a list of accounts."""
    found = list(Lock.objects.filter(Q(account=None) | Q(account=account.pk)) if among is None else among)
    return {lock.setting: lock for whose in (None, account.pk) for lock in found if lock.account_id == whose}


def reasons(held: Mapping[str, Lock]) -> dict[str, str]:
    """Why each setting cannot be changed. A holdout of 1 would undo any lock, so it goes with them all."""
    told = {setting: lock.sentence for setting, lock in held.items()}
    if told and Setting.HOLDOUT not in told:
        told[Setting.HOLDOUT.value] = f"{next(iter(told.values()))} The holdout follows the server while that holds."
    return told


def locks_of(account: Tenant, default_config: str, held: Mapping[str, Lock]) -> Locks | None:
    if not held:
        return None
    values = {setting: lock.value for setting, lock in held.items()}
    return Locks(
        document=_locked(
            account.config_yaml, default_config, values.get(Setting.PRESET), values.get(Setting.CACHE_STRATEGY)
        ),
        holdout=values.get(Setting.HOLDOUT),
        tool_filter=Setting.TOOL_FILTER in values,
    )


def document_of(account: Tenant, default_config: str, held: Mapping[str, Lock]) -> Config:
    locks = locks_of(account, default_config, held)
    return locks.document if locks else configs.in_force(account.config_yaml, default_config)


@lru_cache(256)
def _locked(own: str, default: str, preset: str | None, strategy: str | None) -> Config:
    try:
        # The account's own choice would also hide the options that the default has beside it.
        without = configs.with_choices(own, preset=preset and "", strategy=strategy and "")
    except Refused:
        without = own
    config = configs.in_force(without, default)
    try:
        cache = config.cache.with_strategy(strategy) if strategy else config.cache
        steps = {"preset": preset, "pipeline": ()} if preset else {}
        return Config(**{name: getattr(config, name) for name in config.model_fields_set} | steps | {"cache": cache})
    except ValueError as error:
        log.warning("A lock cannot be used, so its traffic passes unchanged: %s", error)
        return Config(preset="off")
