"""Where a viewer's choices are in force: in this process and its data directory, or in a hosted account."""

import threading
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager
from dataclasses import replace

from django.conf import settings

from contextguru.adapt.choices import Change, Findings, Kind, remembered, remembering, with_choices
from proxy.caller import Admit, Caller, RequestHead
from proxy.config import Config
from proxy.presets import PRESETS

_KEPT_CHANGES = 30
_one_at_a_time = threading.Lock()


def following_choices(admit: Admit) -> Admit:
    """The same local admission, with whatever is in force now."""

    @asynccontextmanager
    async def admitted(head: RequestHead) -> AsyncIterator[Caller]:
        async with admit(head) as caller:
            yield caller if caller.config is settings.CONFIG else replace(caller, config=settings.CONFIG)

    return admitted


class Store(ABC):
    presets: tuple[str, ...]
    """Those on offer."""

    @abstractmethod
    def config(self) -> Config: ...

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


class LocalStore(Store):
    presets = tuple(PRESETS)

    def config(self) -> Config:
        config: Config = settings.CONFIG
        return config

    def locked(self) -> dict[Kind, str]:
        options = settings.PROXY
        if settings.DEPLOYMENT.workers > 1:
            return dict.fromkeys(("compaction", "cache"), "The proxy has several workers; change its flags instead.")
        flags: dict[Kind, object] = {
            "compaction": (options.config and "--config") or (options.preset and "--preset"),
            "cache": (options.cache_strategy and "--cache-strategy") or (options.config and "--config"),
        }
        return {kind: f"The proxy was started with {flag}; change it there." for kind, flag in flags.items() if flag}

    @contextmanager
    def changing(self) -> Iterator[None]:
        with _one_at_a_time:
            yield

    def choose(self, *, preset: str | None = None, strategy: str | None = None) -> None:
        with remembering(settings.PROXY.data_dir) as choices:
            choices.preset, choices.cache_strategy = preset or choices.preset, strategy or choices.cache_strategy
        # Admission, /api/config and /stats all read this on each request.
        settings.CONFIG = with_choices(settings.CONFIG, preset=preset, strategy=strategy)

    def note(self, change: Change) -> None:
        with remembering(settings.PROXY.data_dir) as choices:
            choices.changes = [*choices.changes, change][-_KEPT_CHANGES:]

    def changes(self) -> list[Change]:
        return remembered(settings.PROXY.data_dir).changes

    def findings(self) -> Findings:
        return remembered(settings.PROXY.data_dir).findings or Findings()
