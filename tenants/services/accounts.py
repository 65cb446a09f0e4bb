"""Creating and changing accounts, and who may change what."""

from typing import Annotated, Any, Literal

from django.conf import settings
from pydantic import Field

from proxy.errors import Refused
from tenants.locks.in_force import holding, reasons
from tenants.locks.models import Setting
from tenants.models import Code, Role, Tenant
from tenants.services import audit, configs, teams, tokens
from tenants.services.fields import Input, Label, Storable, text_of
from tenants.upstreams import PROVIDERS

ConfigText = Annotated[str, text_of(configs.MAX_LENGTH, strip=False), Storable]

_FOR_MANAGERS = ("config_yaml", "role", "team", "max_rows", "disabled", "disabled_reason")
_CONSENTS = {"capture_content": True, "keepalive_opt_out": False, "keepalive_subscription": True}
"""The value of each that only the account's owner may give."""


class Changes(Input):
    """What is left out, or null, stays as it is."""

    label: Label | None = None
    up_anthropic: Label | None = None
    up_openai: Label | None = None
    up_bedrock: Label | None = None
    up_mantle: Label | None = None
    up_vertex: Label | None = None
    up_foundry: Label | None = None
    up_azure: Label | None = None
    capture_content: bool | None = None
    keepalive_opt_out: bool | None = None
    keepalive_subscription: bool | None = None
    holdout: Annotated[float, Field(ge=0, le=1)] | None = None
    config_yaml: ConfigText | None = None
    config: dict[str, Any] | None = None
    """The same document as an object."""
    role: Literal["user", "lead", "manager"] | None = None
    team: Label | None = None
    """By name. A new name makes the team, and an empty one takes the account out of its team."""
    max_rows: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    disabled: bool | None = None
    disabled_reason: Annotated[str, text_of(500), Storable] | None = None

    def values(self) -> dict[str, Any]:
        if self.config is not None and self.config_yaml is not None:
            raise Refused(400, "bad_input", "Send config or config_yaml, not both.")
        values = self.model_dump(exclude_none=True, exclude={"config"})
        if self.config is not None:
            values["config_yaml"] = configs.written(self.config)
        if self.disabled is False:
            values["disabled_reason"] = ""
        return values


def find(tenant_id: str) -> Tenant:
    if "\0" in tenant_id or not (tenant := Tenant.objects.filter(pk=tenant_id).first()):
        raise Refused(404, "not_found", "There is no such account.")
    return tenant


def update(actor: Tenant, target: Tenant, changes: Changes) -> Tenant:
    """All of the changes or none. Returns the account as it now is."""
    values = changes.values()
    if actor != target:
        audit.require_manager(actor, "change another account")
    for name in values.keys() & _FOR_MANAGERS:
        audit.require_manager(actor, f"set {name}")
    return _apply(actor, target, values)


def adopt_config(owner: Tenant, config_yaml: str) -> Tenant:
    """For a document that the service itself offered, which is the one way that a user changes theirs."""
    return _apply(owner, owner, {"config_yaml": config_yaml})


def _apply(actor: Tenant, target: Tenant, values: dict[str, Any]) -> Tenant:
    with audit.changing() as service:
        target = find(target.pk)
        if (team := values.pop("team", None)) is not None:
            teams.move(actor, target, teams.get_or_create(actor, team) if team else None)
        changed = {name: value for name, value in values.items() if value != getattr(target, name)}
        _check(changed, default=service.default_config, by_owner=actor == target)
        if Setting.HOLDOUT in changed and (why := reasons(holding(target)).get(Setting.HOLDOUT)):
            raise Refused(409, "locked", why)
        was_manager = target.is_manager
        for name, value in changed.items():
            audit.record(actor, target, name, getattr(target, name), value)
            setattr(target, name, value)
        if was_manager and not target.is_manager:
            require_another_manager(target)
            tokens.revoke_scripts(actor, target)
        target.save(update_fields=changed)
        if changed.get("disabled"):
            end_sign_ins(target)
    return target


def _check(changed: dict[str, Any], *, default: str, by_owner: bool) -> None:
    for name, consent in _CONSENTS.items():
        if not by_owner and changed.get(name) is consent:
            raise Refused(403, "forbidden", f"Only the account's owner may set {name} to {str(consent).lower()}.")
    for provider in PROVIDERS:
        names = settings.UPSTREAMS.by_provider[provider]
        if (chosen := changed.get(f"up_{provider}")) and chosen not in names:
            choices = f"choose from {', '.join(names)}" if names else "this service has none"
            raise Refused(400, "bad_input", f"up_{provider}: there is no such upstream; {choices}")
    if "config_yaml" in changed:
        configs.validated(changed["config_yaml"], default)


def has_another_manager(leaving: Tenant) -> bool:
    return Tenant.objects.filter(role=Role.MANAGER, disabled=False).exclude(pk=leaving.pk).exists()


def require_another_manager(leaving: Tenant) -> None:
    if not has_another_manager(leaving):
        raise Refused(400, "last_manager", "That would leave the service with no enabled manager.")


def end_sign_ins(tenant: Tenant) -> None:
    """Its sessions, and the codes that would open new ones."""
    tenant.sessions.all().delete()
    Code.objects.filter(email=tenant.email).delete()


def require_enabled(tenant: Tenant) -> None:
    if tenant.disabled:
        raise Disabled(tenant.disabled_reason)


class Disabled(Refused):
    def __init__(self, why: str) -> None:
        super().__init__(403, "forbidden", f"This account is disabled: {why}" if why else "This account is disabled.")
        self.details = {"disabled_reason": why}
