"""Routes of the Cache strategies tab, and of the overrides for one session."""

from typing import Any

from django.utils import timezone
from ninja import Body, Router, Status

from dashboard.access import Scope
from dashboard.filters import Text
from tenants.api.documents import Document, Done, Instant
from tenants.strategies import results, services
from tenants.strategies.models import SessionOverride, Strategy
from tenants.strategies.rules import Rule
from tenants.viewer import AccountRequest

router = Router(tags=["cache strategies"], auth=Scope.MANAGER)


class StrategyDocument(Rule):
    id: str
    campaign_id: str | None
    in_window: bool
    created_at: Instant
    updated_at: Instant


class Strategies(Document):
    strategies: list[StrategyDocument]


class OverrideDocument(Document):
    session: str
    tenant_id: str
    idle_seconds: int
    max_pings: int
    min_prefix_tokens: int
    until: Instant


class Overrides(Document):
    sessions: list[OverrideDocument]


def _document(strategy: Strategy) -> StrategyDocument:
    in_window = Rule.model_validate(strategy.settings).in_window_at(timezone.now().timestamp())
    columns = {name: getattr(strategy, name) for name in ("id", "campaign_id", "created_at", "updated_at")}
    return StrategyDocument(**strategy.settings, **columns, in_window=in_window)


@router.get("/keepalive/strategies", response=Strategies)
def get_strategies(request: AccountRequest) -> Strategies:
    return Strategies(strategies=[_document(each) for each in Strategy.objects.filter(deleted=False)])


@router.post("/keepalive/strategies", response={201: StrategyDocument})
def create_strategy(request: AccountRequest, rule: Rule) -> Status[StrategyDocument]:
    return Status(201, _document(services.create(request.auth.owner, rule)))


@router.patch("/keepalive/strategies/{id}", response=StrategyDocument)
def patch_strategy(request: AccountRequest, id: Text, changes: Body[dict[str, Any]]) -> StrategyDocument:
    """Takes any of the fields that POST does."""
    return _document(services.update(request.auth.owner, id, changes))


@router.delete("/keepalive/strategies/{id}", response=Done)
def delete_strategy(request: AccountRequest, id: Text) -> Done:
    services.delete(request.auth.owner, id)
    return Done(status="deleted")


@router.get("/keepalive/strategies/{id}/ledger", response=results.PingResults)
def get_strategy_ledger(request: AccountRequest, id: Text) -> results.PingResults:
    """What pings cost and saved its accounts while it ran."""
    return results.ledger(services.find(id))


@router.get("/me/keepalive/sessions", auth=Scope.TENANT, response=Overrides)
def get_overrides(request: AccountRequest, tenant: Text = "me") -> Overrides:
    """A manager may name another account, or `*`."""
    rows = SessionOverride.objects.filter(until__gt=timezone.now())
    if (owner := request.auth.tenant_in_view(tenant)) is not None:
        rows = rows.filter(tenant=owner)
    return Overrides(sessions=[OverrideDocument.model_validate(row) for row in rows])


@router.post("/me/keepalive/sessions", response=OverrideDocument)
def override_session(request: AccountRequest, given: services.OverrideInput) -> OverrideDocument:
    """From the session's next request on. The account's cost ceiling still holds."""
    return OverrideDocument.model_validate(services.override(request.auth.owner, given))


@router.delete("/me/keepalive/sessions/{session}", auth=Scope.TENANT, response=Done)
def end_override(request: AccountRequest, session: Text, tenant: Text = "me") -> Done:
    services.end_override(request.auth.owner, request.auth.tenant_in_view(tenant) or request.auth.tenant, session)
    return Done(status="deleted")
