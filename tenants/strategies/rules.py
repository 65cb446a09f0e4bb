"""A manager's strategy: whom it is for, when, and what it does to their cache settings."""

import re
from datetime import datetime
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, model_validator

from proxy.cachemodel.config import MAX_PINGS_1H, CacheConfig
from tenants.services.fields import Input, Label

MAX_IDLE_SECONDS = 290
Name = Annotated[Label, Field(min_length=1)]
Tokens = Annotated[int, Field(ge=0, le=100_000_000)]
Pings = Annotated[int, Field(ge=1, le=11)]


def _time(text: str) -> str:
    if not re.fullmatch("([01][0-9]|2[0-3]):[0-5][0-9]|24:00", text):
        raise ValueError("is not a time of day; write one from 00:00 to 24:00")
    return text


TimeOfDay = Annotated[str, AfterValidator(_time)]


def _zone(name: str) -> str:
    try:
        return ZoneInfo(name or "UTC").key
    except (KeyError, ValueError, OSError):
        raise ValueError("is not a time zone; write one such as UTC or Europe/Paris") from None


class TimeWindow(Input):
    days: list[Annotated[int, Field(ge=0, le=6)]] = Field([], max_length=7)
    """0 is Sunday. Empty is every day."""
    start: TimeOfDay
    end: TimeOfDay
    """Exclusive."""
    tz: Annotated[Label, AfterValidator(_zone)] = "UTC"

    @model_validator(mode="after")
    def _forwards(self) -> Self:
        if self.end <= self.start:
            raise ValueError("its end must be later than its start; use two windows to pass midnight")
        return self

    def holds(self, moment: float) -> bool:
        local = datetime.fromtimestamp(moment, ZoneInfo(self.tz))
        return (not self.days or local.isoweekday() % 7 in self.days) and self.start <= f"{local:%H:%M}" < self.end


class Target(Input):
    mode: Literal["all", "list"] = "all"
    tenant_ids: list[Label] = Field([], max_length=10_000)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.mode == "list") != bool(self.tenant_ids):
            raise ValueError("mode list needs at least one account in tenant_ids, and mode all takes none")
        return self

    def includes(self, tenant: str) -> bool:
        return self.mode == "all" or tenant in self.tenant_ids


class WeeklySchedule(Input):
    idle_seconds: int = Field(280, ge=60, le=3590)
    """Past 290, it is the schedule of a 1-hour cache."""
    max_pings: Pings = 2
    min_prefix_tokens: Tokens = 20_000
    max_usd_per_ping: float = Field(0, ge=0, allow_inf_nan=False)
    """0 keeps the account's own ceiling."""
    predictor_id: Literal["", "stop-reason-gated"] = ""
    head_ttl_1h: bool = False
    head_ttl_min_tokens: Tokens = 50_000
    one_hour_always: bool = False

    @model_validator(mode="after")
    def _within_bounds(self) -> Self:
        hourly = self.head_ttl_1h or self.one_hour_always
        if self.idle_seconds > MAX_IDLE_SECONDS and not hourly:
            raise ValueError(f"idle_seconds may be at most {MAX_IDLE_SECONDS} on a 5-minute cache")
        if hourly and self.max_pings > MAX_PINGS_1H:
            raise ValueError(f"max_pings may be at most {MAX_PINGS_1H} on a 1-hour cache")
        if self.head_ttl_1h and not self.head_ttl_min_tokens:
            raise ValueError("head_ttl_1h needs a head_ttl_min_tokens above 0")
        return self

    def pinging(self, own: CacheConfig, *, wait_plan: bool, human_waits: bool = True) -> CacheConfig:
        """The account's settings, with this schedule's pings."""
        hourly = self.idle_seconds > MAX_IDLE_SECONDS
        changes = {
            "strategy": "auto",
            "keepalive": True,
            "keepalive_idle_seconds_1h" if hourly else "keepalive_idle_seconds": self.idle_seconds,
            "keepalive_max_pings": self.max_pings,
            "keepalive_max_pings_1h": self.max_pings if hourly else own.keepalive_max_pings_1h,
            "keepalive_min_prefix_tokens": self.min_prefix_tokens,
            "keepalive_max_usd_per_ping": self.max_usd_per_ping or own.keepalive_max_usd_per_ping,
            "keepalive_predictor": self.predictor_id,
            "keepalive_wait_plan": wait_plan,
            "keepalive_human_waits": human_waits,
        }
        return own.model_copy(update=changes)

    def over(self, own: CacheConfig, *, wait_plan: bool) -> CacheConfig:
        """The same, and its lifetimes. It switches nothing off."""
        head = {"head_ttl_1h": True, "head_ttl_min_tokens": self.head_ttl_min_tokens}
        lifetimes = {
            "one_hour_always": own.one_hour_always or self.one_hour_always,
            **(head if self.head_ttl_1h else {}),
        }
        return self.pinging(own, wait_plan=wait_plan).model_copy(update=lifetimes)


class Rule(WeeklySchedule):
    name: Name
    active: bool = True
    windows: list[TimeWindow] = Field(min_length=1, max_length=50)
    target: Target = Target()

    def in_window_at(self, moment: float) -> bool:
        return any(window.holds(moment) for window in self.windows)
