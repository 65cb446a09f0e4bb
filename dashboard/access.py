"""Who is asking, and what they may read. Every route and every query goes through a `Viewer`."""

from dataclasses import dataclass, replace
from enum import Enum
from ipaddress import IPv6Address, ip_address
from typing import Any, Literal, Self

from django.conf import settings
from django.http import HttpRequest
from django.utils.module_loading import import_string
from ninja.errors import HttpError

from dashboard.adapt.in_force import server_config
from dashboard.teams import Stay
from proxy.caller import LOCAL_TENANT
from proxy.config import Config

BlockedBy = Literal["", "operator", "tenant"]
_FORWARDING = ("x-forwarded-", "forwarded", "x-real-ip", "via")


@dataclass(frozen=True)
class ManagersStrategy:
    """A cache strategy that is in force over an account's own."""

    name: str
    sentence: str


@dataclass(frozen=True, kw_only=True)
class Viewer:
    """A hosted service makes its own, of a subclass, through the `DASHBOARD_VIEWER` setting."""

    tenant: str
    """The viewer's own; empty when signed out."""
    reads_all_tenants: bool = False
    reads_content: bool = False
    manager: bool = False
    hosted: bool = False
    leads: str = ""
    """The name of the team that the viewer leads."""
    in_team_view: bool = False
    """A lead asked for the team's rows. `Filters.select` gives those, and nothing that their owners wrote is shown."""
    offered_token: bool = False
    """One who is signed out sent a token, which this route does not take."""

    @property
    def reads_projects(self) -> bool:
        """A manager's script has the names of projects for its report, and no other text."""
        return self.reads_content or self.manager

    def asking_for(self, *, tenant: str, team: str) -> Self:
        """A lead reads either their own rows, as any user does, or the team's without text. Never both at once."""
        asks_for_team = team.casefold() == self.leads.casefold() if team else bool(tenant)
        if self.leads and tenant not in ("me", self.tenant) and asks_for_team:
            return replace(self, in_team_view=True, reads_content=False)
        return self

    def tenant_in_view(self, asked: str = "") -> str | None:
        """The one tenant whose rows answer `?tenant=`, or None for all. Only a manager has a choice."""
        if not self.reads_all_tenants or asked == "me":
            return self.tenant
        return None if asked in ("", "*") else asked

    def capture_blocked_by(self, tenant: str | None) -> BlockedBy:
        """Who keeps a tenant's text from being stored right now."""
        if not settings.DASHBOARD.dashboard_content:
            return "operator"
        return "" if tenant is None or self.consents_to_capture(tenant) else "tenant"

    def consents_to_capture(self, tenant: str) -> bool:
        return True

    def config(self, tenant: str) -> Config:
        """What is done to a tenant's requests."""
        return server_config()

    def managers_strategy(self) -> ManagersStrategy | None:
        return None

    def locks(self, tenant: str) -> dict[str, str]:
        """Who locked what, for each of `preset`, `cache_strategy`, `tool_filter` and `holdout` that is locked."""
        return {}

    def holdout(self) -> float:
        """The share of the viewer's own new sessions that go untouched."""
        return float(settings.PROXY.holdout)

    def account_names(self, tenants: set[str]) -> dict[str, str]:
        return {}

    def addresses(self, tenants: set[str]) -> dict[str, str]:
        return {}

    def stays(self) -> list[Stay]:
        """Who counted for which team and when, as far as the viewer may know."""
        return []

    def account(self) -> dict[str, Any]:
        """What /api/whoami says beyond its own fields."""
        return {}


def local_viewer(request: HttpRequest) -> Viewer:
    trusted = is_trusted(request)
    return Viewer(tenant=LOCAL_TENANT, reads_content=trusted, manager=trusted)


def is_trusted(request: HttpRequest) -> bool:
    """Whether the peer is on a trusted network, or is on this machine and not passing someone else's request on."""
    try:
        address = ip_address(request.META.get("REMOTE_ADDR", ""))
    except ValueError:
        return False
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        address = address.ipv4_mapped
    if any(address in network for network in settings.DASHBOARD.dashboard_trusted_cidrs):
        return True
    return address.is_loopback and not any(name.lower().startswith(_FORWARDING) for name in request.headers)


def resolve_viewer(request: HttpRequest) -> Viewer:
    """The live feed calls this too, with a request that has passed no middleware."""
    viewer: Viewer = import_string(settings.DASHBOARD_VIEWER)(request)
    return viewer


class Scope(Enum):
    """Who may call a route: `@router.get(path, auth=Scope.TENANT)`. The view finds the viewer in `request.auth`."""

    PUBLIC = "public"
    TENANT = "tenant"
    """Anyone with a tenant, who sees the rows that the viewer may. Locally, whoever can reach the port."""
    CONTENT = "content"
    """Those who may read stored text. Locally, a trusted address."""
    MANAGER = "manager"
    """Locally, a trusted address."""

    def __call__(self, request: HttpRequest) -> Viewer:
        asked = request.GET
        viewer = resolve_viewer(request).asking_for(tenant=asked.get("tenant", ""), team=asked.get("team", ""))
        if self is not Scope.PUBLIC and not viewer.tenant:
            why = ": this route takes a signed-in browser's cookie, and no token" if viewer.offered_token else ""
            raise HttpError(401, f"sign in first{why}")
        if not {Scope.CONTENT: viewer.reads_content, Scope.MANAGER: viewer.manager}.get(self, True):
            who = "your account may not" if viewer.hosted else "only loopback and --dashboard-trusted-cidrs may"
            raise HttpError(403, f"{who} {'read' if request.method == 'GET' else 'do'} this")
        return viewer


class ViewerRequest(HttpRequest):
    """The type of a request that has passed its route's scope."""

    auth: Viewer
