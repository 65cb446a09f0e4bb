"""A local proxy's choices take effect in this process, and are remembered for the next."""

import threading
from contextlib import AbstractContextManager

from django.conf import settings

from contextguru.remembered import remembered, remembering
from dashboard.adapt.in_force import chosen_since_start
from dashboard.adapt.store import Change, Findings, Kind, Store
from proxy.presets import PRESETS

_KEPT_CHANGES = 30
_one_at_a_time = threading.Lock()


class LocalStore(Store):
    presets = tuple(PRESETS)

    def locked(self) -> dict[Kind, str]:
        options = settings.PROXY
        if settings.DEPLOYMENT.workers > 1:
            return dict.fromkeys(("compaction", "cache"), "The proxy has several workers; change its flags instead.")
        flags: dict[Kind, object] = {
            "compaction": (options.config and "--config") or (options.preset and "--preset"),
            "cache": (options.cache_strategy and "--cache-strategy") or (options.config and "--config"),
        }
        return {kind: f"The proxy was started with {flag}; change it there." for kind, flag in flags.items() if flag}

    def changing(self) -> AbstractContextManager[object]:
        return _one_at_a_time

    def choose(self, *, preset: str | None = None, strategy: str | None = None) -> None:
        with remembering(settings.PROXY.data_dir) as choices:
            choices.preset, choices.cache_strategy = preset or choices.preset, strategy or choices.cache_strategy
        chosen_since_start.update({"preset": preset} if preset else {"strategy": strategy})

    def window(self) -> int | None:
        return remembered(settings.PROXY.data_dir).compact_window

    def choose_window(self, tokens: int | None) -> None:
        with remembering(settings.PROXY.data_dir) as choices:
            choices.compact_window = tokens

    def note(self, change: Change) -> None:
        with remembering(settings.PROXY.data_dir) as choices:
            choices.changes = [*choices.changes, change][-_KEPT_CHANGES:]

    def changes(self) -> list[Change]:
        return remembered(settings.PROXY.data_dir).changes

    def findings(self) -> Findings:
        findings = remembered(settings.PROXY.data_dir).findings
        return findings if findings and findings.is_current else Findings()
