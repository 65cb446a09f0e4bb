"""An account as the request path sees it, worked out once for each change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from django.conf import settings
from django.utils import timezone

from proxy.caller import Caller, Upstream
from proxy.choices import AccountChoices, resolve
from proxy.config import Config
from proxy.routes.registry import ROUTES
from tenants.locks.in_force import holding, locks_of
from tenants.locks.models import Lock
from tenants.models import Tenant
from tenants.services import configs
from tenants.strategies.plan import Running, plan_of


@dataclass(frozen=True, kw_only=True)
class Tenancy:
    id: str
    disabled_reason: str | None
    """None while the account is enabled."""
    upstreams: dict[str, Upstream | None]
    choices: AccountChoices
    expires_at: datetime | None = None
    """That of the token that it was found by."""

    def until(self, moment: datetime | None) -> "Tenancy":
        """Its end writes no audit entry, and may come while the database is down, so each use looks at the clock."""
        if moment is None:
            return self
        may_ping = self.choices.may_ping
        choices = replace(self.choices, may_ping=lambda: timezone.now() < moment and may_ping())
        return replace(self, expires_at=moment, choices=choices)


def tenancy_of(
    tenant: Tenant,
    default_config: str,
    may_ping: Callable[[], bool],
    strategies: Sequence[Running],
    locks: Sequence[Lock],
) -> Tenancy:
    return Tenancy(
        id=tenant.pk,
        disabled_reason=tenant.disabled_reason if tenant.disabled else None,
        upstreams={each: settings.UPSTREAMS.chosen(each, getattr(tenant, f"up_{each}", "")) for each in ROUTES},
        choices=replace(
            _choices_of(tenant, default_config, locks), plan=plan_of(tenant, strategies), may_ping=may_ping
        ),
    )


def _choices_of(tenant: Tenant, default_config: str, locks: Sequence[Lock] | None = None) -> AccountChoices:
    return AccountChoices(
        tenant=tenant.pk,
        document=configs.in_force(tenant.config_yaml, default_config),
        locks=locks_of(tenant, default_config, holding(tenant, locks)),
        holdout=tenant.holdout,
        consents_to_capture=tenant.capture_content,
        keepalive_opt_out=tenant.keepalive_opt_out,
        keepalive_subscription=tenant.keepalive_subscription,
    )


def caller_of(tenant: Tenant, default_config: str) -> Caller:
    """Without the managers' strategies, which come and go by the hour."""
    return resolve(settings.CHOICES, _choices_of(tenant, default_config))


def config_of(tenant: Tenant, default_config: str) -> Config:
    return caller_of(tenant, default_config).config


def ends_holds(field: str, after: str) -> bool:
    """Whether a change means that no request or key of the account may be kept for pings."""
    withdrawn = {
        ("keepalive_opt_out", "true"),
        ("keepalive_subscription", "false"),
        ("disabled", "true"),
        ("agent_keys", "0"),
    }
    return field in ("token_revoked", "purge", "delete") or (field, after) in withdrawn
