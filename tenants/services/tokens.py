"""What an agent is known by: tokens, and bound provider keys."""

import base64
import re
import secrets
from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from django.conf import settings
from django.utils import timezone

from proxy.errors import Refused
from tenants.credentials import TOKEN_START
from tenants.models import AgentKey, Tenant, Token, digest
from tenants.services import audit

MAX_IN_USE = 100
_RENEWAL = "Run `context-guru login` and start the agent again, or make a new token on the dashboard's Setup tab."
UNKNOWN = f"This context-guru token is unknown or was revoked. {_RENEWAL}"
_SHORTEST_KEY = 20
_AS_WRITTEN = re.compile(rf"{TOKEN_START}(\w{{1,8}})\w*[….]*")


def as_prefixes(sought: str) -> str:
    """A search, in which each token, whole or as the pages shorten it, has become its stored prefix."""
    return _AS_WRITTEN.sub(r"\1", sought)


def issue(
    actor: Tenant, target: Tenant, label: str = "", *, days: int | None = None, scopes: Collection[str] = ()
) -> str:
    """The token, which can never be shown again. With no `days` it lasts as long as the service allows."""
    longest = settings.HOSTED.token_max_days
    if longest and (days := days or longest) > longest:
        raise Refused(400, "bad_input", f"expires_in_days: this service allows {longest} at most")
    if scopes:
        audit.require_manager(actor, "make a token for a script")
        if actor != target:
            raise Refused(403, "forbidden", "A token for a script is made by the manager that it acts for.")
    if actor != target:
        audit.require_manager(actor, "issue a token for another account")
    secret = base64.b32encode(secrets.token_bytes(16)).decode().rstrip("=").lower()
    with audit.changing():
        if Token.objects.working().filter(tenant=target).count() >= MAX_IN_USE:
            raise Refused(400, "too_many", f"An account may have {MAX_IN_USE} tokens. Revoke one first.")
        token = Token.objects.create(
            tenant=target,
            digest=digest(TOKEN_START + secret),
            prefix=secret[:8],
            label=label,
            expires_at=timezone.now() + timedelta(days) if days else None,
            scope_names=" ".join(sorted({*scopes})),
        )
        audit.record(actor, target, "token_issued", after=token.prefix)
        if scopes:
            audit.record(actor, target, "token_scopes", token.prefix, token.scope_names)
    return TOKEN_START + secret


def accepted(secret: str) -> Token:
    """The token with its account. One that is not accepted is refused with the reason."""
    token = Token.objects.filter(digest=digest(secret), revoked_at=None).select_related("tenant").first()
    if token is None or (token.scopes and not token.tenant.is_manager):
        raise Refused(401, "auth", UNKNOWN)
    if token.expires_at and token.has_expired:
        raise Expired(token.expires_at, is_scripts=bool(token.scopes))
    return token


class Expired(Refused):
    def __init__(self, at: datetime, *, is_scripts: bool = False) -> None:
        renewal = "Make a new one on the dashboard's Setup tab." if is_scripts else _RENEWAL
        when = f"{at.astimezone(UTC):%Y-%m-%d at %H:%M} UTC"
        super().__init__(401, "auth", f"This context-guru token expired on {when}. {renewal}")


def revoke(actor: Tenant, target: Tenant, prefix: str) -> None:
    if actor != target:
        audit.require_manager(actor, "revoke another account's token")
    with audit.changing():
        if not (prefix.isalnum() and (named := target.tokens.filter(prefix=prefix))):
            raise Refused(404, "not_found", "This account has no such token.")
        if named.filter(revoked_at=None).update(revoked_at=timezone.now()):
            audit.record(actor, target, "token_revoked", before=prefix)


def revoke_scripts(actor: Tenant | None, former_manager: Tenant) -> None:
    """For good: they do not come back with the role."""
    with audit.changing():
        for token in former_manager.tokens.filter(revoked_at=None).exclude(scope_names=""):
            token.revoked_at = timezone.now()
            token.save(update_fields=["revoked_at"])
            audit.record(actor, former_manager, "token_revoked", before=token.prefix)


def reissue(actor: Tenant, target: Tenant, days: int | None = None) -> str:
    """For a token that was lost or leaked: a new one, in place of all the others."""
    with audit.changing():
        for token in target.tokens.filter(revoked_at=None):
            revoke(actor, target, token.prefix)
        return issue(actor, target, "reissued", days=days)


def bind_key(owner: Tenant, key: str) -> None:
    if TOKEN_START in key or len(key) < _SHORTEST_KEY:
        raise Refused(
            400, "bad_input", f"Give the agent's provider key, which has at least {_SHORTEST_KEY} characters."
        )
    with audit.changing():
        bound, is_new = AgentKey.objects.get_or_create(digest=digest(key), defaults={"tenant": owner})
        if bound.tenant_id != owner.pk:
            raise Refused(403, "forbidden", "That key is bound to another account.")
        if (count := owner.agent_keys.count()) > MAX_IN_USE:
            raise Refused(400, "too_many", f"An account may have {MAX_IN_USE} bound keys. Unbind them first.")
        if is_new:
            audit.record(owner, owner, "agent_keys", count - 1, count)


def unbind_keys(actor: Tenant, target: Tenant) -> None:
    if actor != target:
        audit.require_manager(actor, "unbind another account's keys")
    with audit.changing():
        if count := target.agent_keys.all().delete()[0]:
            audit.record(actor, target, "agent_keys", count, 0)
