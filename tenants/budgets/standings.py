"""How much of each budget is spent. The figures are the dashboard's own totals, as on the Overview."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from django.db.models import F, Q, QuerySet

from dashboard.filters import Selection
from dashboard.reports.totals import Totals
from dashboard.totals.figures import TOTALS
from dashboard.totals.reading import TotalsSource
from tenants.budgets.models import Budget
from tenants.models import Tenant
from tenants.services.spend import this_month

WARNING, USED_UP = 80, 100


@dataclass(frozen=True, kw_only=True)
class Standing:
    budget: Budget
    month: date
    accounts: list[str]
    """Whose spend counts. A team's month is that of the members that it has now."""
    spent_usd: float
    unpriced_requests: int

    @property
    def percent(self) -> int:
        # Rounded first, since 2.40 of 3 is a hair under 80% in binary.
        return int(round(100 * self.spent_usd / self.budget.limit_usd, 9))

    @property
    def threshold(self) -> int:
        """The highest that is reached, or 0."""
        return max(each for each in (0, WARNING, USED_UP) if self.percent >= each)

    @property
    def stops_traffic(self) -> bool:
        return self.budget.hard and self.threshold == USED_UP


def month_after(month: date) -> date:
    return (month + timedelta(days=31)).replace(day=1)


def start_of(month: date) -> float:
    return datetime(month.year, month.month, 1, tzinfo=UTC).timestamp()


def spent_in(month: date) -> dict[str, Totals]:
    """By account."""
    since, until = (int(1000 * start_of(each)) for each in (month, month_after(month)))
    source = TotalsSource(Selection(tenant=None, since=since, until=until), by="tenant_id")
    return {tenant: Totals(**sums) for tenant, sums in source.by(TOTALS, F("tenant_id")).items()}


def all_budgets() -> QuerySet[Budget]:
    return Budget.objects.select_related("account", "team")


def budgets_of(account: Tenant) -> QuerySet[Budget]:
    """Its own, and its team's."""
    return all_budgets().filter(Q(account=account) | Q(team__members=account)).distinct()


def standings(budgets: Iterable[Budget]) -> list[Standing]:
    """This month's, the fullest first."""
    month, found = this_month(), list(budgets)
    return sorted(measured(found, month, spent_in(month)), key=lambda each: -each.percent) if found else []


def measured(budgets: Iterable[Budget], month: date, spent: Mapping[str, Totals]) -> list[Standing]:
    members: defaultdict[int | None, list[str]] = defaultdict(list)
    for team, account in Tenant.objects.filter(team__budget__isnull=False).values_list("team", "pk"):
        members[team].append(account)
    found = []
    for budget in budgets:
        accounts = [budget.account_id] if budget.account_id else members[budget.team_id]
        totals = [spent[each] for each in accounts if each in spent]
        found.append(
            Standing(
                budget=budget,
                month=month,
                accounts=accounts,
                spent_usd=sum(each.spent_usd or 0.0 for each in totals),
                unpriced_requests=sum(each.unpriced_requests for each in totals),
            )
        )
    return found
