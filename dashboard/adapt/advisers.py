"""The three things that can be changed, each with its options and the evidence for them."""

import hashlib
import shlex
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from ninja.errors import HttpError

from dashboard.access import ManagersStrategy, Viewer
from dashboard.adapt.store import Change, Estimate, Findings, Kind, Store, Value
from dashboard.cache.forecast import forecast
from dashboard.cache.history import read_history
from dashboard.filters import Selection
from dashboard.redaction import short
from dashboard.reports.totals import Report
from proxy.cachemodel.config import DEFAULT_STRATEGY, STRATEGIES, WORTH_TURNING_OFF_PCT
from proxy.keepalive import hold_registry
from proxy.presets import PRESETS


class Option(Report):
    option: str
    title: str
    summary: str
    saved_usd: float | None
    """What it would have saved beyond what is in force. Null without evidence."""
    evidence: str
    command: str


class Options(Report):
    kind: Kind
    current: Value
    options: list[Option]
    recommended: str | None
    """The option that would have saved the most, if any is worth taking."""
    note: str
    locked: str
    """Why nothing can be applied, if so."""
    can_revert: bool
    basis: str
    """Send it back with the option. It changes with `current` and with what is on offer."""
    managers_strategy: ManagersStrategy | None = None


class Adviser(ABC):
    kind: ClassVar[Kind]
    setting: ClassVar[str]
    """Its name among a viewer's locks."""

    def __init__(self, viewer: Viewer, store: Store) -> None:
        self.viewer, self.store = viewer, store
        self.history = Selection(tenant=viewer.tenant)
        self._too_small: str | None = None
        """An option whose gain is not worth a recommendation."""

    @abstractmethod
    def current(self) -> Value: ...

    @abstractmethod
    def set(self, value: Value) -> None: ...

    @abstractmethod
    def options(self) -> tuple[list[Option], str]:
        """With a note on the evidence."""

    def value_of(self, option: str, report: Options) -> Value:
        if option not in (offered := [each.option for each in report.options]):
            raise HttpError(400, f"unknown option {short(option)!r}; choose from {', '.join([*offered, 'revert'])}")
        return option

    def revertible(self) -> Change | None:
        *_, last = [None, *(change for change in self.store.changes() if change.kind == self.kind)]
        return last if last and not last.is_revert and last.after == self.current() else None

    def report(self) -> Options:
        lock = self.viewer.locks(self.viewer.tenant).get(self.setting, "")
        current, (options, note) = self.current(), ([], "") if lock else self.options()
        paying = {each.option: each.saved_usd for each in options if each.saved_usd and each.saved_usd > 0}
        paying.pop(self._too_small or "", None)
        offered = sorted(each.option for each in options)
        return Options(
            kind=self.kind,
            current=current,
            options=options,
            recommended=max(paying, key=paying.__getitem__, default=None),
            note=note,
            locked=lock or self.store.locked().get(self.kind, ""),
            can_revert=not lock and bool(self.revertible()),
            basis=hashlib.sha256(ascii((self.kind, current, offered)).encode()).hexdigest()[:16],
        )

    def _option(self, name: str, title: str, summary: str, saved_usd: float | None, evidence: str) -> Option:
        command = shlex.join(["context-guru", "adapt", self.kind, name])
        return Option(
            option=name, title=title, summary=summary, saved_usd=saved_usd, evidence=evidence, command=command
        )

    def _compared(
        self, noun: str, summaries: Mapping[str, str], estimates: Mapping[str, Estimate], source: str, *, nothing: str
    ) -> list[Option]:
        """`estimates` are against no proxy. The option `nothing` saves nothing, unless they say otherwise."""
        estimates = {nothing: Estimate(saved_usd=0, saved_pct=0), **estimates} if estimates else {}
        current, options = str(self.current()), []
        for name, summary in summaries.items():
            saved, evidence = None, ""
            if (own := estimates.get(name)) and (now := estimates.get(current)):
                saved = own.saved_usd - now.saved_usd
                against = f", against {now.saved_pct:.1f}% with {current}" if current != name and now.saved_usd else ""
                evidence = f"On {source}, you would have saved {own.saved_pct:.1f}%{against}."
                is_turning_off = (current, name) == (DEFAULT_STRATEGY, "none")
                if is_turning_off and own.saved_pct - now.saved_pct < WORTH_TURNING_OFF_PCT:
                    self._too_small = name
            options.append(self._option(name, f"Use the {noun} {name}", summary, saved, evidence))
        return options

    def _add_the_other_step(self, options: list[Option], findings: Findings) -> None:
        """Where the replay's best takes both a preset and a strategy, each of the two gives the figure for both."""
        config, (preset, _, strategy) = self.viewer.config(self.viewer.tenant), (findings.best or "").partition("+")
        strategy = strategy or "none"
        if not findings.best or preset == config.preset or strategy == config.cache.strategy:
            return
        own, other = (
            (preset, f"cache strategy {strategy}") if self.kind == "compaction" else (strategy, f"preset {preset}")
        )
        for option in options:
            if option.option == own and option.evidence:
                both = findings.results[findings.best].saved_pct
                option.evidence += f" With the {other} too, you would have saved {both:.1f}%."


class Compaction(Adviser):
    kind, setting = "compaction", "preset"

    def current(self) -> Value:
        return self.viewer.config(self.viewer.tenant).preset

    def set(self, value: Value) -> None:
        self.store.choose(preset=str(value))

    def options(self) -> tuple[list[Option], str]:
        findings, config = self.store.findings(), self.viewer.config(self.viewer.tenant)
        strategy = config.cache.strategy if findings.of(config.preset, config.cache.strategy) else "none"
        estimates = {name: found for name in self.store.presets if (found := findings.of(name, strategy))}
        summaries = {name: PRESETS[name].summary for name in self.store.presets}
        again = shlex.join(["context-guru", "replay", *findings.paths])
        note = f"To compare the presets on your own transcripts, run `{again}`."
        if config.preset in estimates:
            note = f"The presets were compared on {findings.source}. `{again}` brings that up to date."
        options = self._compared("preset", summaries, estimates, findings.source, nothing="off")
        self._add_the_other_step(options, findings)
        return options, note


class Cache(Adviser):
    kind, setting = "cache", "cache_strategy"

    def current(self) -> Value:
        return self.viewer.config(self.viewer.tenant).cache.strategy

    def set(self, value: Value) -> None:
        self.store.choose(strategy=str(value))
        # Pings that were planned under the earlier strategy stop with it.
        hold_registry.release(self.viewer.tenant)

    def report(self) -> Options:
        report = super().report()
        if not (theirs := self.viewer.managers_strategy()):
            return report
        # The savings are measured against the account's own strategy, which is not what runs.
        return report.model_copy(update={"managers_strategy": theirs, "recommended": None, "note": theirs.sentence})

    def options(self) -> tuple[list[Option], str]:
        summaries = {name: strategy.summary for name, strategy in STRATEGIES.items()}
        findings, config = self.store.findings(), self.viewer.config(self.viewer.tenant)
        preset = config.preset if findings.of(config.preset, config.cache.strategy) else "off"
        if findings.of(preset, config.cache.strategy):
            estimates = {name: found for name in STRATEGIES if (found := findings.of(preset, name))}
            options = self._compared("cache strategy", summaries, estimates, findings.source, nothing="none")
            self._add_the_other_step(options, findings)
            return options, f"The strategies were compared on {findings.source}."
        ahead = forecast(read_history(self.history), time.time())
        estimates = {
            each.strategy: Estimate(saved_usd=each.net_usd, saved_pct=each.net_pct or 0) for each in ahead.options
        }
        source = f"your {ahead.sessions} recorded sessions"
        options = self._compared("cache strategy", summaries, estimates, source, nothing="none")
        unsure = {each.strategy for each in ahead.options if each.low_usd <= 0 < each.net_usd}
        for option in options:
            if option.evidence and option.option in unsure:
                option.evidence += " A few sessions decide that, and it could lose."
        return options, ahead.reason
