"""Lays managers' strategies over an account's cache settings. Once it is loaded, it reads only memory."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.utils import timezone

from dashboard.access import ManagersStrategy
from proxy.cachemodel.config import CacheConfig
from tenants.models import Tenant
from tenants.strategies.models import SessionOverride, Strategy
from tenants.strategies.rules import Rule, WeeklySchedule


@dataclass(frozen=True)
class Running:
    rule: Rule
    of_campaign: bool
    """It runs as it was simulated: in its hours alone, and alike for every wait."""


@dataclass(frozen=True)
class Plan:
    strategies: Sequence[Running] = ()
    """In order of precedence."""
    overrides: Sequence[SessionOverride] = ()

    def session_caches(self, own: CacheConfig, now: float) -> dict[str, CacheConfig]:
        return {each.session: _overridden(own, each) for each in self.overrides if now < each.until.timestamp()}

    def deciding(self, own: CacheConfig, now: float) -> Running | None:
        if chosen := next((each for each in self.strategies if each.rule.in_window_at(now)), None):
            return chosen
        # A window says when people are at their desks. A tool comes back at any hour.
        return None if own.keepalive else next((each for each in self.strategies if not each.of_campaign), None)

    def cache(self, own: CacheConfig, now: float) -> CacheConfig:
        if not (chosen := self.deciding(own, now)):
            return own
        if chosen.rule.in_window_at(now):
            return chosen.rule.over(own, wait_plan=own.keepalive_wait_plan and not chosen.of_campaign)
        return chosen.rule.pinging(own, wait_plan=own.keepalive_wait_plan, human_waits=False)


def _overridden(own: CacheConfig, override: SessionOverride) -> CacheConfig:
    schedule = WeeklySchedule(
        idle_seconds=override.idle_seconds, max_pings=override.max_pings, min_prefix_tokens=override.min_prefix_tokens
    )
    return schedule.pinging(own, wait_plan=False)


def running() -> list[Running]:
    """Those for listed accounts first, then the latest edit."""
    rows = Strategy.objects.filter(stopped_at=None)
    found = [Running(Rule.model_validate(row.settings), row.campaign_id is not None) for row in rows]
    return sorted(found, key=lambda each: each.rule.target.mode == "all")


def managers_strategy(tenant: Tenant, own: CacheConfig, strategies: Sequence[Running]) -> ManagersStrategy | None:
    """The one that decides the account's pings now, as the pages tell of it."""
    now, plan = timezone.now().timestamp(), Plan([each for each in strategies if each.rule.target.includes(tenant.pk)])
    if tenant.keepalive_opt_out or not (chosen := plan.deciding(own, now)):
        return None
    rule = chosen.rule
    does = (
        f"It pings idle threads of {rule.min_prefix_tokens:,} tokens or more, at this account's expense."
        if rule.in_window_at(now)
        else "It is outside its hours, so it pings only threads that wait for a tool or another agent."
    )
    beats = f"A manager's strategy, “{rule.name}”, is in force over this account's own ({own.strategy})."
    return ManagersStrategy(name=rule.name, sentence=f"{beats} {does}")


def plan_of(tenant: Tenant, strategies: Sequence[Running]) -> Plan:
    overrides = [each for each in tenant.session_overrides.all() if each.until > timezone.now()]
    return Plan([each for each in strategies if each.rule.target.includes(tenant.pk)], overrides)
