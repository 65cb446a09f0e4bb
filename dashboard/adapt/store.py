"""Where a viewer's choices are kept. Commands import this, so it needs no Django."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import Literal

from pydantic import BaseModel

Kind = Literal["cache", "tools", "compaction"]
Value = str | list[str]
"""A cache strategy's or a preset's name, or the names of the excluded tools."""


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
