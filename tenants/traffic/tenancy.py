"""An account as the request path sees it, worked out once for each change."""

from dataclasses import dataclass, replace

from django.conf import settings

from proxy.cache.config import CacheConfig
from proxy.caller import Caller, Provider, Upstream
from proxy.config import Config
from tenants.models import Tenant
from tenants.services import configs
from tenants.upstreams import PROVIDERS


@dataclass(frozen=True, kw_only=True)
class Tenancy:
    id: str
    disabled_reason: str | None
    """None while the account is enabled."""
    callers: dict[Provider, Caller]
    """For each provider that it has an upstream for."""
    detached: Caller
    """For a request that goes to no provider."""


def tenancy_of(tenant: Tenant, default_config: str) -> Tenancy:
    detached = Caller(
        tenant=tenant.pk,
        config=config_of(tenant, default_config),
        upstream=Upstream(base_url=""),
        holdout=tenant.holdout,
        capture_content=settings.DASHBOARD.dashboard_content and tenant.capture_content,
        may_use_cheap_model=False,
    )
    chosen = {
        provider: settings.UPSTREAMS.chosen(provider, getattr(tenant, f"up_{provider}")) for provider in PROVIDERS
    }
    return Tenancy(
        id=tenant.pk,
        disabled_reason=tenant.disabled_reason if tenant.disabled else None,
        callers={provider: replace(detached, upstream=upstream) for provider, upstream in chosen.items() if upstream},
        detached=detached,
    )


def config_of(tenant: Tenant, default_config: str) -> Config:
    """The account's document, under the owner's opt-outs and the switches that the operator turned off for everyone."""
    config, server = configs.in_force(tenant.config_yaml, default_config), settings.CONFIG
    overrides: dict[str, object] = {}
    if tenant.keepalive_opt_out:
        overrides["cache"] = CacheConfig(strategy="none")
    if server.mode == "observe":
        overrides["mode"] = "observe"
    if not server.store.enabled:
        overrides["store"] = server.store
    return config.model_copy(update=overrides) if overrides else config
