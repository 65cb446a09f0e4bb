"""What an agent is known by: tokens, and bound provider keys."""

import base64
import re
import secrets

from django.utils import timezone

from proxy.errors import Refused
from tenants.credentials import TOKEN_START
from tenants.models import AgentKey, Tenant, Token, digest
from tenants.services import audit

MAX_IN_USE = 100
_SHORTEST_KEY = 20
_AS_WRITTEN = re.compile(rf"{TOKEN_START}(\w{{1,8}})\w*[….]*")


def as_prefixes(sought: str) -> str:
    """A search, in which each token, whole or as the pages shorten it, has become its stored prefix."""
    return _AS_WRITTEN.sub(r"\1", sought)


def issue(actor: Tenant, target: Tenant, label: str = "") -> str:
    """The token, which can never be shown again."""
    if actor != target:
        audit.require_manager(actor, "issue a token for another account")
    secret = base64.b32encode(secrets.token_bytes(16)).decode().rstrip("=").lower()
    with audit.changing():
        if target.tokens.filter(revoked_at=None).count() >= MAX_IN_USE:
            raise Refused(400, "too_many", f"An account may have {MAX_IN_USE} tokens. Revoke one first.")
        token = Token.objects.create(tenant=target, digest=digest(TOKEN_START + secret), prefix=secret[:8], label=label)
        audit.record(actor, target, "token_issued", after=token.prefix)
    return TOKEN_START + secret


def revoke(actor: Tenant, target: Tenant, prefix: str) -> None:
    if actor != target:
        audit.require_manager(actor, "revoke another account's token")
    with audit.changing():
        if not (prefix.isalnum() and (named := target.tokens.filter(prefix=prefix))):
            raise Refused(404, "not_found", "This account has no such token.")
        if named.filter(revoked_at=None).update(revoked_at=timezone.now()):
            audit.record(actor, target, "token_revoked", before=prefix)


def reissue(actor: Tenant, target: Tenant) -> str:
    """For a token that was lost or leaked: a new one, in place of all the others."""
    with audit.changing():
        for token in target.tokens.filter(revoked_at=None):
            revoke(actor, target, token.prefix)
        return issue(actor, target, "reissued")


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
