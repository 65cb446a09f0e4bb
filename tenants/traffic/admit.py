"""Admits a hosted service's traffic: token to tenant, tenant to upstream and configuration."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace

from django.utils import timezone

from proxy.caller import RequestHead, Upstream
from proxy.choices import NO_UPSTREAM, AccountChoices
from proxy.errors import Refused
from proxy.routes.registry import KEY_HEADERS
from tenants.credentials import TOKEN_HEADER, TOKEN_START, offered_token, provider_headers, provider_keys
from tenants.models import digest
from tenants.services import tokens
from tenants.services.accounts import Disabled
from tenants.traffic.allowance import Allowance
from tenants.traffic.directory import Directory
from tenants.traffic.tenancy import Tenancy

_NO_TOKEN = (
    f"context-guru needs your account's token in the {TOKEN_HEADER} header. Run `context-guru login` and start the "
    "agent again. If that does not help, `context-guru doctor` says why, and the dashboard's Setup tab has other ways."
)


class HostedAdmit:
    def __init__(self, directory: Directory, allowance: Allowance) -> None:
        self._directory, self.allowance = directory, allowance

    @asynccontextmanager
    async def __call__(self, head: RequestHead) -> AsyncIterator[tuple[AccountChoices, Upstream]]:
        tenancy = await self._identify(head.headers)
        try:
            if tenancy.expires_at and tenancy.expires_at <= timezone.now():
                raise tokens.Expired(tenancy.expires_at)
            if tenancy.disabled_reason is not None:
                raise Disabled(tenancy.disabled_reason)
            upstream = _upstream(tenancy, head) if head.forwarded else NO_UPSTREAM
            async with self.allowance(tenancy.id):
                yield tenancy.choices, upstream
        except Refused as refusal:
            refusal.tenant = tenancy.id
            raise

    async def _identify(self, headers: Mapping[str, str]) -> Tenancy:
        # A token that fails is not rescued by a bound key: its owner must learn that it is dead.
        token = offered_token(headers)
        digests = [digest(secret) for secret in ([token] if token else provider_keys(headers))]
        for each in digests:
            if tenancy := self._directory.recent(each):
                return tenancy
        for each in digests:
            if tenancy := await self._directory.look_up(each):
                return tenancy
        raise Refused(401, "auth", tokens.UNKNOWN if token else _NO_TOKEN)


def _upstream(tenancy: Tenancy, head: RequestHead) -> Upstream:
    if (upstream := tenancy.upstreams.get(head.provider)) is None:
        message = f"This account has no {head.provider} upstream. See the dashboard's Settings tab."
        raise Refused(403, "no_upstream", message)
    if upstream.credentials is not None:
        return upstream
    if not (own := provider_headers(head.headers)):
        message = f"Send your own provider key as usual, and the context-guru token in {TOKEN_HEADER}."
        raise Refused(401, "no_provider_key", message)
    if any(TOKEN_START in head.headers.get(name, "") for name in KEY_HEADERS):
        return replace(upstream, credentials=own)
    return upstream
