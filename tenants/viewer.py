"""Who is asking a hosted dashboard: a signed-in browser, an agent with its token, or nobody."""

import re
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.contrib.auth import get_user
from django.db import InterfaceError, OperationalError
from django.db.models import Count
from django.http import HttpRequest
from django.utils import timezone
from ninja.errors import HttpError

from dashboard.access import ManagersStrategy, Viewer
from dashboard.teams import Stay
from proxy.config import Config
from proxy.errors import Refused
from tenants.addresses import base_url
from tenants.api.documents import own_account
from tenants.credentials import offered_token
from tenants.locks.in_force import holding, reasons
from tenants.models import Service, Tenant, Token
from tenants.registration import registration
from tenants.services import teams, tokens
from tenants.sessions import SessionStore
from tenants.strategies.plan import managers_strategy, running
from tenants.traffic.tenancy import caller_of, config_of

_FIGURES = (
    "whoami|stats|sessions|breakdown|cachestate|toolfilter|compact-window|me/limits|me/budgets"
    "|(?:spend|tools|adapt)(?:/.+)?"
)
OPEN_TO_TOKENS = re.compile(f"GET /api/(?:{_FIGURES})|POST /api/(?:adapt/.+|me/cache/ping)")
"""What the status line and the plugin need: an account's own figures, and never its text or its credentials."""
OPEN_TO_SCRIPTS = {
    Token.Scope.ACCOUNTS: re.compile("(?:GET|POST) /api/accounts|PATCH /api/accounts/[^/]+"),
    Token.Scope.REPORT: re.compile("GET /api/report"),
}
"""On these alone, a token with that scope acts as its manager."""


@dataclass(frozen=True, kw_only=True)
class HostedViewer(Viewer):
    hosted: bool = True
    user: Tenant | None = None
    base_url: str = ""

    @property
    def owner(self) -> Tenant:
        """For a route whose scope admits nobody without an account."""
        assert self.user
        return self.user

    def consents_to_capture(self, tenant: str) -> bool:
        return Tenant.objects.filter(pk=tenant, capture_content=True).exists()

    def account_names(self, tenants: set[str]) -> dict[str, str]:
        """A name that two accounts have gives way to the address."""
        shared = {
            "",
            *Tenant.objects.values("label").annotate(n=Count("pk")).filter(n__gt=1).values_list("label", flat=True),
        }
        found = Tenant.objects.filter(pk__in=tenants)
        return {each.pk: each.email if each.label in shared else each.label for each in found}

    def addresses(self, tenants: set[str]) -> dict[str, str]:
        return dict(Tenant.objects.filter(pk__in=tenants).values_list("pk", "email"))

    def stays(self) -> list[Stay]:
        if self.in_team_view:
            return [stay for stay in teams.stays() if stay.team == self.leads]
        return [stay for stay in teams.stays() if self.reads_all_tenants or stay.tenant == self.tenant]

    def config(self, tenant: str) -> Config:
        return config_of(Tenant.objects.filter(pk=tenant).first() or Tenant(), Service.current().default_config)

    def managers_strategy(self) -> ManagersStrategy | None:
        return managers_strategy(self.owner, self.config(self.tenant).cache, running())

    def locks(self, tenant: str) -> dict[str, str]:
        return reasons(holding(Tenant(pk=tenant)))

    def holdout(self) -> float:
        return caller_of(self.owner, Service.current().default_config).holdout

    def account(self) -> dict[str, Any]:
        by_cookie = self.user and self.reads_content
        known = own_account(self.owner).model_dump() | {"base_url": self.base_url} if by_cookie else {}
        if self.user:
            known["server_keys"] = settings.UPSTREAMS.with_server_key(self.user)
        if self.leads:
            accounts = Tenant.objects.filter(memberships__team_name=self.leads).distinct()
            known["leads"] = {"name": self.leads, "accounts": list(accounts.values("id", "label", "email"))}
        return {"register": "closed" if settings.SIGN_ON.oidc_only else registration(), **known}


class AccountRequest(HttpRequest):
    """The type of a request that has passed a hosted route's scope."""

    auth: HostedViewer


def hosted_viewer(request: HttpRequest) -> HostedViewer:
    try:
        return _viewer(request)
    except (HttpError, Refused, OperationalError, InterfaceError):
        # That route answers everyone, and it is where the page learns what is degraded.
        if request.path != "/api/whoami":
            raise
        return HostedViewer(tenant="")


def _viewer(request: HttpRequest) -> HostedViewer:
    route, secret = f"{request.method} {request.path}", offered_token(request.headers)
    scope = next((scope for scope, routes in OPEN_TO_SCRIPTS.items() if routes.fullmatch(route)), None)
    if secret and scope:
        return _script(tokens.accepted(secret), scope)
    if secret and OPEN_TO_TOKENS.fullmatch(route):
        return _agent(tokens.accepted(secret))
    if not isinstance(user := _signed_in(request), Tenant):
        return HostedViewer(tenant="", offered_token=bool(secret))
    return viewer_of(user, base_url(request))


def viewer_of(user: Tenant, base_url: str = "") -> HostedViewer:
    """One who is signed in."""
    return HostedViewer(
        tenant=user.pk,
        user=user,
        reads_content=True,
        reads_all_tenants=user.is_manager,
        manager=user.is_manager,
        leads=user.team_name if user.led_team else "",
        base_url=base_url,
    )


def _script(token: Token, scope: str) -> HostedViewer:
    if scope not in token.scopes:
        raise HttpError(403, f"this needs a manager's token for a script, with the scope {scope}")
    Token.objects.filter(pk=token.pk).update(last_used_at=timezone.now())
    manager = token.tenant
    manager.acting_through = f"{token.label} ({token.prefix})".strip()
    return HostedViewer(tenant=manager.pk, user=manager, manager=True, reads_all_tenants=True)


def _agent(token: Token) -> HostedViewer:
    if token.scopes:
        raise HttpError(403, f"this token is for a script, and opens only: {', '.join(token.scopes)}")
    if (owner := token.tenant).disabled:
        raise HttpError(403, f"this account is disabled: {owner.disabled_reason}".removesuffix(": "))
    return HostedViewer(tenant=owner.pk, user=owner)


def _signed_in(request: HttpRequest) -> object:
    if hasattr(request, "user"):
        return request.user if request.user.is_authenticated else None
    # The live feed passes no middleware, and asks again and again, so nothing is kept on its request.
    request.session = SessionStore(request.COOKIES.get(settings.SESSION_COOKIE_NAME))
    return get_user(request)
