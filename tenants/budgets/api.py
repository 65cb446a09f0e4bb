"""The budgets' routes."""

from ninja import Router

from dashboard.access import Scope
from proxy.errors import Refused
from tenants.api.documents import Document, Done
from tenants.budgets import services
from tenants.budgets.standings import Standing, all_budgets, budgets_of, standings
from tenants.budgets.wording import sees_dollars
from tenants.models import Team, Tenant
from tenants.services import accounts, teams
from tenants.viewer import AccountRequest

router = Router(tags=["budgets"], auth=Scope.MANAGER)


class BudgetDocument(Document):
    tenant_id: str | None
    email: str | None
    team: str | None
    """Either this or the two above."""
    month: str
    limit_usd: float | None
    spent_usd: float | None
    """Null, like the limit, for a team's ordinary member."""
    used_pct: int
    unpriced_requests: int | None
    hard: bool
    refusing: bool


class Budgets(Document):
    budgets: list[BudgetDocument]
    """The fullest first."""


def budget_document(viewer: Tenant, standing: Standing) -> BudgetDocument:
    budget, shown = standing.budget, sees_dollars(viewer, standing)
    return BudgetDocument(
        tenant_id=budget.account_id,
        email=budget.account.email if budget.account else None,
        team=budget.team.name if budget.team else None,
        month=f"{standing.month:%Y-%m}",
        limit_usd=budget.limit_usd if shown else None,
        spent_usd=standing.spent_usd if shown else None,
        used_pct=standing.percent,
        unpriced_requests=standing.unpriced_requests if shown else None,
        hard=budget.hard,
        refusing=standing.stops_traffic,
    )


def _team(name: str) -> Team:
    if not (team := teams.named(name)):
        raise Refused(404, "not_found", "There is no such team.")
    return team


def _set(actor: Tenant, holder: Tenant | Team, terms: services.Terms) -> BudgetDocument:
    return budget_document(actor, *standings([services.set_budget(actor, holder, terms)]))


@router.get("/me/budgets", auth=Scope.TENANT, response=Budgets)
def get_own_budgets(request: AccountRequest) -> Budgets:
    """The account's, and its team's."""
    owner = request.auth.owner
    return Budgets(budgets=[budget_document(owner, each) for each in standings(budgets_of(owner))])


@router.get("/budgets", response=Budgets)
def get_budgets(request: AccountRequest) -> Budgets:
    return Budgets(budgets=[budget_document(request.auth.owner, each) for each in standings(all_budgets())])


@router.put("/budgets/accounts/{id}", response=BudgetDocument)
def put_account_budget(request: AccountRequest, id: str, terms: services.Terms) -> BudgetDocument:
    return _set(request.auth.owner, accounts.find(id), terms)


@router.delete("/budgets/accounts/{id}", response=Done)
def delete_account_budget(request: AccountRequest, id: str) -> Done:
    services.remove(request.auth.owner, accounts.find(id))
    return Done()


@router.put("/budgets/teams/{path:name}", response=BudgetDocument)
def put_team_budget(request: AccountRequest, name: str, terms: services.Terms) -> BudgetDocument:
    return _set(request.auth.owner, _team(name), terms)


@router.delete("/budgets/teams/{path:name}", response=Done)
def delete_team_budget(request: AccountRequest, name: str) -> Done:
    services.remove(request.auth.owner, _team(name))
    return Done()
