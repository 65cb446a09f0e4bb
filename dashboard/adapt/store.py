"""Where a viewer's choices are kept, and what is in force on this server now."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Literal

from django.conf import settings
from pydantic import BaseModel

from proxy.choices import ServerChoices, resolve
from proxy.config import Config

Kind = Literal["cache", "tools", "compaction"]
Value = str | list[str]
"""A cache strategy's or a preset's name, or the names of the excluded tools."""
chosen_since_start: dict[str, Any] = {}
"""Fields of `ServerChoices` that the local user changed through this process."""


def server_choices() -> ServerChoices:
    at_start: ServerChoices = settings.CHOICES
    return replace(at_start, **chosen_since_start)


def server_config() -> Config:
    return resolve(server_choices()).config


class Change(BaseModel):
    kind: Kind
    before: Value
    after: Value
    at: float
    is_revert: bool = False


class Estimate(BaseModel):
    saved_usd: float
    saved_pct: float


class Findings(BaseModel):
    """What a replay of the user's own newest sessions found."""

    sessions: int = 0
    results: dict[str, Estimate] = {}
    """By `PRESET` or `PRESET+STRATEGY`."""
    best: str | None = None


class Store(ABC):
    """The `DASHBOARD_CHOICES` setting names the one in use."""

    presets: tuple[str, ...]
    """Those on offer."""

    def __init__(self, tenant: str) -> None:
        self.tenant = tenant

    @abstractmethod
    def locked(self) -> dict[Kind, str]:
        """Why a kind cannot be changed from here."""

    @abstractmethod
    def changing(self) -> AbstractContextManager[object]:
        """Holds other changes off."""

    @abstractmethod
    def choose(self, *, preset: str | None = None, strategy: str | None = None) -> None: ...

    @abstractmethod
    def note(self, change: Change) -> None: ...

    @abstractmethod
    def changes(self) -> list[Change]:
        """The recent ones, oldest first."""

    def findings(self) -> Findings:
        return Findings()
