"""Accounts as the API shows them. Times are epoch milliseconds, and 0 is never."""

from datetime import datetime
from typing import Annotated, Any

from django.db.models import Count, QuerySet
from pydantic import BaseModel, BeforeValidator, ConfigDict

from dashboard.access import ManagersStrategy
from proxy.field_docs import add_field_docs
from tenants.locks.in_force import document_of, holding, reasons
from tenants.locks.models import Lock
from tenants.models import Service, Tenant
from tenants.services import configs
from tenants.services.spend import with_spend
from tenants.strategies.plan import Running, managers_strategy, running


def milliseconds(moment: datetime | int | None) -> int:
    return int(moment.timestamp() * 1000) if isinstance(moment, datetime) else moment or 0


Instant = Annotated[int, BeforeValidator(milliseconds)]


class Document(BaseModel):
    model_config = ConfigDict(defer_build=True, from_attributes=True, json_schema_extra=add_field_docs)


class Done(Document):
    status: str = "ok"


class Account(Document):
    id: str
    email: str
    label: str
    role: str
    team: str
    """Its name, or empty."""
    disabled: bool
    disabled_reason: str
    created_at: Instant
    last_seen_at: Instant


class TenantDocument(Account):
    up_anthropic: str
    up_openai: str
    up_bedrock: str
    up_mantle: str
    up_vertex: str
    up_foundry: str
    up_azure: str
    capture_content: bool
    keepalive_opt_out: bool
    keepalive_subscription: bool
    holdout: float
    max_rows: int
    config_yaml: str
    effective_config_yaml: str
    config_inherited: bool
    preset: str
    cache_strategy: str
    """Its own, or the locked one, as is `preset`."""
    locks: dict[str, str]
    """Who locked what, by setting."""
    managers_strategy: ManagersStrategy | None
    """In force over that now."""
    has_password: bool
    agent_keys: int
    requests: int
    """Month to date, as are the next three."""
    unpriced_requests: int
    spent_usd: float
    saved_usd: float


class TokenDocument(Document):
    prefix: str
    label: str
    created_at: Instant
    last_used_at: Instant
    revoked_at: Instant
    expires_at: Instant
    scopes: list[str]
    """Empty in an agent's."""


class OneTenant(Document):
    tenant: TenantDocument


class OwnAccount(OneTenant):
    tokens: list[TokenDocument]


class NewToken(Document):
    token: str
    """Shown only now."""


def tenant_documents(tenants: QuerySet[Tenant]) -> list[TenantDocument]:
    default, strategies = Service.current().default_config, running()
    rows = with_spend(tenants).select_related("team").annotate(key_count=Count("agent_keys")).order_by("email")
    locks = list(Lock.objects.all())
    return [_document(row, default, strategies, holding(row, locks)) for row in rows]


def _document(row: Any, default: str, strategies: list[Running], held: dict[str, Lock]) -> TenantDocument:
    config = document_of(row, default, held)
    derived = {
        "team": row.team_name,
        "effective_config_yaml": configs.effective_yaml(row.config_yaml, default),
        "config_inherited": not row.config_yaml.strip(),
        "preset": configs.preset_name(config),
        "cache_strategy": "none" if row.keepalive_opt_out else config.cache.strategy,
        "managers_strategy": managers_strategy(row, config.cache, strategies),
        "locks": reasons(held),
        "has_password": row.has_usable_password() and not row.signs_on,
        "agent_keys": row.key_count,
    }
    return TenantDocument.model_validate(vars(row) | derived)


def tenant_document(tenant: Tenant) -> TenantDocument:
    return tenant_documents(Tenant.objects.filter(pk=tenant.pk))[0]


def own_account(tenant: Tenant) -> OwnAccount:
    tokens = [TokenDocument.model_validate(token) for token in tenant.tokens.all()]
    return OwnAccount(tenant=tenant_document(tenant), tokens=tokens)
