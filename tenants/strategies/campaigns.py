"""Turns suggestions into strategies, all or nothing."""

from collections import defaultdict
from itertools import groupby

from django.shortcuts import get_object_or_404
from django.utils import timezone

from proxy.cachemodel.policies import POLICIES
from proxy.cachemodel.policies.fixed import Fixed
from proxy.errors import Refused
from tenants.locks.in_force import document_of, holding
from tenants.models import LABEL_LENGTH, Service, Tenant
from tenants.services import audit
from tenants.strategies import services
from tenants.strategies.models import Campaign, Cell
from tenants.strategies.rules import Rule, Target, TimeWindow
from tenants.strategies.suggestions import ENFORCEABLE, MIN_REQUESTS, Pick, Suggestion, can_run, granting_an_hour


def activate(actor: Tenant, name: str, source: str, suggestion: Suggestion, *, refuse_empty: bool) -> Campaign:
    audit.require_manager(actor, "start a campaign")
    if not suggestion.cells:
        raise Refused(400, "bad_input", "There are no priced requests to base a campaign on.")
    if len({(pick.user, pick.hour_utc) for pick in suggestion.cells}) < len(suggestion.cells):
        raise Refused(400, "bad_input", "suggest.cells: an account's hour is given twice")
    granting = granting_an_hour()
    with audit.changing():
        picks = with_skip_reasons(suggestion, granting).cells
        if refuse_empty and all(pick.skip_reason for pick in picks):
            raise Refused(409, "nothing_to_do", "No hour is left to switch on. Another campaign may have taken them.")
        campaign = Campaign.objects.create(
            name=name, source=source, baseline=suggestion.baseline, history_days=suggestion.history_days
        )
        cells = [
            Cell(
                campaign=campaign,
                tenant_id=pick.user,
                hour_utc=pick.hour_utc,
                arm=pick.best_strategy,
                predicted_usd=pick.saving_usd,
                skip_reason=pick.skip_reason,
            )
            for pick in picks
        ]
        _create_strategies(actor, campaign, [cell for cell in cells if not cell.skip_reason])
        Cell.objects.bulk_create(cells)
        audit.record(actor, None, "keepalive_campaign", after={"id": campaign.pk, "name": name})
    return campaign


def with_skip_reasons(suggestion: Suggestion, granting: set[str]) -> Suggestion:
    default = Service.current().default_config
    barred = {account.pk: _barred(account, default) for account in Tenant.objects.all()}
    taken = Cell.objects.filter(campaign__archived_at=None, strategy__deleted=False)
    held = set(taken.values_list("tenant_id", "hour_utc"))
    cells = [
        pick.model_copy(update={"skip_reason": _skip_reason(pick, barred, held, granting)}) for pick in suggestion.cells
    ]
    return suggestion.model_copy(update={"cells": cells})


def _barred(account: Tenant, default_config: str) -> str:
    if account.keepalive_opt_out:
        return "opted_out"
    # A pick is priced against no pings at all, and would replace a strategy that may well do better.
    return "adaptive" if document_of(account, default_config, holding(account)).cache.strategy == "adaptive" else ""


def _skip_reason(pick: Pick, barred: dict[str, str], held: set[tuple[str, int]], granting: set[str]) -> str:
    if reason := barred.get(pick.user, "unknown_account"):
        return reason
    arm = pick.best_strategy
    reasons = {
        "insufficient_data": pick.insufficient_data or pick.requests < MIN_REQUESTS,
        "fixed_policy": type(POLICIES.get(arm)) is Fixed,
        "not_enforceable": arm not in ENFORCEABLE,
        "one_hour_not_granted": not can_run(arm, pick.models, granting),
        "no_saving": pick.saving_usd <= 0,
        "held_by_campaign": (pick.user, pick.hour_utc) in held,
    }
    return next((reason for reason, applies in reasons.items() if applies), "")


def _create_strategies(actor: Tenant, campaign: Campaign, cells: list[Cell]) -> None:
    """One for each policy and set of hours."""
    by_account: defaultdict[tuple[str, str], list[Cell]] = defaultdict(list)
    for cell in cells:
        by_account[cell.arm, cell.tenant_id].append(cell)
    alike: defaultdict[tuple[str, frozenset[int]], list[Cell]] = defaultdict(list)
    for (arm, _), own in by_account.items():
        alike[arm, frozenset(cell.hour_utc for cell in own)] += own
    for (arm, hours), shared in alike.items():
        rule = Rule(
            name=f"{campaign.name[: LABEL_LENGTH - len(arm) - 2]}: {arm}",
            windows=_windows(hours),
            target=Target(mode="list", tenant_ids=sorted({cell.tenant_id for cell in shared})),
            **ENFORCEABLE[arm].model_dump(),
        )
        strategy = services.create(actor, rule, campaign)
        for cell in shared:
            cell.strategy = strategy


def _windows(hours: frozenset[int]) -> list[TimeWindow]:
    runs = [list(run) for chosen, run in groupby(range(24), hours.__contains__) if chosen]
    return [TimeWindow(days=[], start=f"{run[0]:02}:00", end=f"{run[-1] + 1:02}:00") for run in runs]


def archive(actor: Tenant, id: str) -> None:
    audit.require_manager(actor, "archive a campaign")
    with audit.changing():
        campaign = get_object_or_404(Campaign, pk=id)
        if not campaign.archived_at:
            campaign.archived_at = timezone.now()
            campaign.save()
            audit.record(actor, None, "keepalive_campaign", before={"id": id, "name": campaign.name})
