"""What an agent, a page and a mail say of a budget."""

from contextlib import suppress
from typing import NamedTuple

from django.db import Error

from tenants.budgets.standings import USED_UP, Standing, all_budgets, budgets_of, month_after, standings
from tenants.models import Tenant
from tenants.templatetags.figures import usd


class Banner(NamedTuple):
    is_used_up: bool
    text: str


def sees_dollars(viewer: Tenant, standing: Standing) -> bool:
    """A team's figures are for its leads and the managers. Its members learn the share that is used."""
    team = standing.budget.team
    return team is None or viewer.is_manager or viewer.led_team == team


def state(standing: Standing, holder: str) -> str:
    used = "is used up" if standing.threshold == USED_UP else f"is {standing.percent}% used"
    return f"The {standing.month:%B} budget of {holder} {used}"


def dollars(standing: Standing) -> str:
    return f"{usd(standing.spent_usd)} of {usd(standing.budget.limit_usd)}"


def consequence(standing: Standing) -> str:
    if standing.stops_traffic:
        return f"Requests are refused until a manager raises it, or until 1 {month_after(standing.month):%B} (UTC)."
    return "At 100% requests will be refused." if standing.budget.hard else "This budget only reports."


def _to_its_user(standing: Standing) -> str:
    return state(standing, str(standing.budget) if standing.budget.team_id else "your account")


def refusal(standing: Standing) -> str:
    return f"context-guru: {_to_its_user(standing)}. {consequence(standing)}"


def banners(viewer: Tenant) -> list[Banner]:
    """One for each budget that the viewer spends from and, for a manager, one for all the others."""
    found = []
    # The page has a banner of its own for a database that is down.
    with suppress(Error):
        seen = standings(all_budgets() if viewer.is_manager else budgets_of(viewer))
        reached = [each for each in seen if each.threshold]
        for each in reached:
            if viewer.pk in each.accounts:
                figures = f": {dollars(each)}" if sees_dollars(viewer, each) else ""
                found.append(Banner(each.threshold == USED_UP, f"{_to_its_user(each)}{figures}. {consequence(each)}"))
        if others := [each for each in reached if viewer.pk not in each.accounts]:
            fullest, more = others[0], len(others) - 1
            text = f"{state(fullest, str(fullest.budget))}: {dollars(fullest)}."
            text += f" {more} more {'has' if more == 1 else 'have'} reached 80%." if more else ""
            found.append(Banner(fullest.threshold == USED_UP, text))
    return found
