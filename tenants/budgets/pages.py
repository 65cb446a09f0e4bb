"""The Budgets tab, and the form that it shares with the admin site."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path

from tenants.budgets import services
from tenants.budgets.api import budget_document
from tenants.budgets.models import Budget
from tenants.budgets.standings import all_budgets, standings
from tenants.models import Team, Tenant
from tenants.pages.access import manager_required
from tenants.pages.actions import Action, serve, signed_in
from tenants.services.fields import checked


def _name_of(holder: Tenant | Team) -> str:
    return f"{'team' if isinstance(holder, Team) else 'account'}:{holder.pk}"


def _holder_of(budget: Budget) -> Tenant | Team:
    holder = budget.team or budget.account
    assert holder
    return holder


class HolderField(forms.ChoiceField):
    def __init__(self) -> None:
        super().__init__(label="For", choices=self._choices_now)

    @staticmethod
    def _choices_now() -> list[Any]:
        groups: dict[str, Any] = {"Teams": Team.objects.all(), "Accounts": Tenant.objects.all()}
        return [
            ("", "Choose a team or an account"),
            *((title, [(_name_of(each), str(each)) for each in rows]) for title, rows in groups.items() if rows),
        ]

    def clean(self, value: Any) -> Tenant | Team:
        kind, _, key = super().clean(value).partition(":")
        return Team.objects.get(pk=key) if kind == "team" else Tenant.objects.get(pk=key)


class BudgetFields(forms.Form):
    holder = HolderField()
    # Not a number input: a browser would read "1,000" by its own language, as a thousand or as one.
    limit_usd = forms.FloatField(
        label="Dollars a month",
        widget=forms.TextInput({"inputmode": "decimal", "autocomplete": "off"}),
        error_messages={"invalid": services.AMOUNT_RULE.capitalize()},
    )
    hard = forms.BooleanField(
        label="Hard limit", required=False, help_text="Refuse requests once it is used up. Otherwise it only reports."
    )

    def save(self, actor: Tenant) -> None:
        terms = checked(services.Terms, {name: self.cleaned_data[name] for name in ("limit_usd", "hard")})
        services.set_budget(actor, self.cleaned_data["holder"], terms)


class SetBudget(BudgetFields, Action):
    def prepare(self) -> None:
        """`?for=` fills the form in."""
        self.initial["holder"] = asked = self.request.GET.get("for", "")
        for budget in all_budgets() if asked else ():
            if _name_of(_holder_of(budget)) == asked:
                self.initial.update(limit_usd=str(budget.limit_usd).removesuffix(".0"), hard=budget.hard)

    def act(self) -> HttpResponse:
        self.save(self.actor)
        messages.success(self.request, "The budget is saved. It applies from the next request.")
        return redirect("budgets")


class RemoveBudget(Action):
    done = "The budget is removed."
    holder = HolderField()

    def act(self) -> None:
        services.remove(self.actor, self.cleaned_data["holder"])


def budgets_tab(request: HttpRequest) -> HttpResponse:
    rows = [
        (budget_document(signed_in(request), each), _name_of(_holder_of(each.budget)))
        for each in standings(all_budgets())
    ]
    return serve(request, "budgets", "tenants/budgets.html", {"set": SetBudget, "remove": RemoveBudget}, {"rows": rows})


urlpatterns = [path("dashboard/budgets/", manager_required(budgets_tab), name="budgets")]
