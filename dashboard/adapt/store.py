"""Where a viewer's choices are kept. Commands import this, so it needs no Django."""

import time
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import Literal

from pydantic import BaseModel

Kind = Literal["cache", "tools", "compaction"]
Value = str | list[str]
"""A cache strategy's or a preset's name, or the names of the excluded tools."""
_FINDINGS_LAST_SECONDS = 30 * 86400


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
    """What the latest replay of the user's own sessions found."""

    at: float = 0
    sessions: int = 0
    models: list[str] = []
    """What the sessions were priced as."""
    paths: list[str] = []
    """Where they are, if not in the agents' usual folders."""
    results: dict[str, Estimate] = {}
    """By `PRESET` or `PRESET+STRATEGY`."""
    best: str | None = None

    @property
    def is_current(self) -> bool:
        """Models and habits change."""
        return time.time() - self.at < _FINDINGS_LAST_SECONDS

    @property
    def source(self) -> str:
        models = f", priced as {' and '.join(self.models)}" if self.models else ""
        return f"a replay of {self.sessions:,} of your sessions{models}"

    def of(self, preset: str, strategy: str) -> Estimate | None:
        if self.results and (preset, strategy) == ("off", "none"):
            return Estimate(saved_usd=0, saved_pct=0)
        return self.results.get(preset if strategy == "none" else f"{preset}+{strategy}")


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

    def window(self) -> int | None:
        """The compaction window that was chosen on the page: 0 for off, and None to follow the preset."""
        return None

    def choose_window(self, tokens: int | None) -> None:
        """Only a local proxy remembers one."""
        raise NotImplementedError

    def findings(self) -> Findings:
        return Findings()
