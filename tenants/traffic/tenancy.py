"""An account as the request path sees it, worked out once for each change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from django.conf import settings

from proxy.cachemodel.config import CacheConfig
from proxy.caller import Caller, Upstream
from proxy.config import Config
from proxy.dialects.base import Provider
from tenants.models import Tenant
from tenants.services import configs
from tenants.strategies.plan import Plan, Running, plan_of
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
    plan: Plan
    """What managers have laid over its cache settings."""


def tenancy_of(
    tenant: Tenant, default_config: str, may_ping: Callable[[], bool], strategies: Sequence[Running]
) -> Tenancy:
    detached = Caller(
        tenant=tenant.pk,
        config=config_of(tenant, default_config),
        upstream=Upstream(base_url=""),
        holdout=tenant.holdout or settings.PROXY.holdout,
        capture_content=settings.DASHBOARD.dashboard_content and tenant.capture_content,
        may_use_cheap_model=False,
        may_ping=(lambda: False) if tenant.keepalive_opt_out else may_ping,
    )
    chosen = {
        provider: settings.UPSTREAMS.chosen(provider, getattr(tenant, f"up_{provider}")) for provider in PROVIDERS
    }
    return Tenancy(
        id=tenant.pk,
        disabled_reason=tenant.disabled_reason if tenant.disabled else None,
        callers={provider: replace(detached, upstream=upstream) for provider, upstream in chosen.items() if upstream},
        detached=detached,
        plan=plan_of(tenant, strategies),
    )


def config_of(tenant: Tenant, default_config: str) -> Config:
    """The account's document, under the owner's opt-outs and the switches that the operator turned off for everyone."""
    config, server = configs.in_force(tenant.config_yaml, default_config), settings.CONFIG
    cache = CacheConfig() if tenant.keepalive_opt_out else config.cache
    overrides: dict[str, object] = {
        "cache": cache.model_copy(update={"keepalive_subscription": tenant.keepalive_subscription})
    }
    if server.mode == "observe":
        overrides["mode"] = "observe"
    if not server.store.enabled:
        overrides["store"] = server.store
    return config.model_copy(update=overrides)


def ends_holds(field: str, after: str) -> bool:
    """Whether a change means that no request or key of the account may be kept for pings."""
    withdrawn = {
        ("keepalive_opt_out", "true"),
        ("keepalive_subscription", "false"),
        ("disabled", "true"),
        ("agent_keys", "0"),
    }
    return field in ("token_revoked", "purge", "delete") or (field, after) in withdrawn
