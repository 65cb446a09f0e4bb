"""Budgets in the admin."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from tenants.admin.actions import ListAction
from tenants.admin.base import AddsThroughForm
from tenants.budgets import services
from tenants.budgets.pages import BudgetFields
from tenants.budgets.standings import standings
from tenants.models import Tenant
from tenants.templatetags.figures import usd


class Remove(ListAction):
    title, done = "Remove", "Removed the budget of {}."
    warning = "No more mail is sent for them, and traffic that they stopped goes on."

    def apply(self, actor: Tenant, target: Any) -> None:
        services.remove(actor, target.team or target.account)


class BudgetAdmin(AddsThroughForm):
    add_form = BudgetFields
    add_title = "Set or change a budget"
    list_display = ("__str__", "limit", "spent", "hard")
    list_display_links = None
    list_select_related = ("account", "team")
    list_filter = ("hard",)
    search_fields = ("account__email", "team__name")
    actions = (Remove.as_action(),)

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        listing = super().get_changelist_instance(request)
        for standing in standings(listing.result_list):
            vars(standing.budget)["standing"] = standing
        return listing

    @admin.display(ordering="limit_usd")
    def limit(self, budget: Any) -> str:
        return usd(budget.limit_usd)

    @admin.display(description="spent this month")
    def spent(self, budget: Any) -> str:
        return f"{usd(budget.standing.spent_usd)} ({budget.standing.percent}%)"
