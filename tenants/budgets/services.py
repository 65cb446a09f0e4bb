"""Setting and removing budgets. Each is audited."""

from typing import Annotated

from pydantic import BeforeValidator

from tenants.budgets.models import Budget
from tenants.budgets.standings import WARNING, standings
from tenants.models import Team, Tenant
from tenants.services import audit
from tenants.services.fields import Input
from tenants.templatetags.figures import usd

SMALLEST_USD, LARGEST_USD = 0.0001, 1_000_000_000
AMOUNT_RULE = f"give a number of dollars from {SMALLEST_USD} to {LARGEST_USD}, such as 1000 or 49.50, with no commas"


def _amount(given: object) -> object:
    if isinstance(given, bool) or not isinstance(given, int | float) or not SMALLEST_USD <= given <= LARGEST_USD:
        raise ValueError(AMOUNT_RULE)
    return given


class Terms(Input):
    limit_usd: Annotated[float, BeforeValidator(_amount)]
    """For each month in UTC."""
    hard: bool = False
    """Requests are refused once it is used up."""


def _key(holder: Tenant | Team) -> dict[str, Tenant | Team]:
    return {"team" if isinstance(holder, Team) else "account": holder}


def _described(budget: Budget) -> str:
    whose = f" for {budget}" if budget.team_id else ""
    return f"{usd(budget.limit_usd)} a month{whose}{', hard' if budget.hard else ''}"


def set_budget(actor: Tenant, holder: Tenant | Team, terms: Terms) -> Budget:
    audit.require_manager(actor, "set a budget")
    with audit.changing():
        stored = Budget.objects.select_for_update().filter(**_key(holder)).first()
        budget, before = stored or Budget(**_key(holder)), _described(stored) if stored else ""
        if stored and (stored.limit_usd, stored.hard) == (terms.limit_usd, terms.hard):
            return stored
        turns_hard = terms.hard and not budget.hard
        budget.limit_usd, budget.hard = terms.limit_usd, terms.hard
        if budget.mailed_percent:
            # What is no longer reached is mailed when it is reached anew. That traffic now stops is news too.
            still_reached = standings([budget])[0].threshold
            budget.mailed_percent = min(budget.mailed_percent, still_reached, *([WARNING] if turns_hard else []))
        budget.save()
        audit.record(actor, budget.account, "budget", before, _described(budget))
    return budget


def remove(actor: Tenant, holder: Tenant | Team) -> None:
    audit.require_manager(actor, "remove a budget")
    with audit.changing():
        for budget in Budget.objects.filter(**_key(holder)):
            audit.record(actor, budget.account, "budget", before=_described(budget))
            budget.delete()
