"""What a replay found, added up. `context-guru replay --json` prints exactly this."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime

from msgspec import Struct

from bench.history.replay import Replay, Replayed
from proxy.cachemodel.config import DEFAULT_STRATEGY, WORTH_TURNING_OFF_PCT


class Saving(Struct, kw_only=True):
    baseline_usd: float
    saved_usd: float
    """Negative for a loss."""
    saved_pct: float


class SessionSaving(Saving, kw_only=True):
    session: str
    agent: str
    project: str


class PresetResult(Saving, kw_only=True):
    recoveries: int
    blind_edits: int
    failed_conversations: int
    """Always 0, since no request is sent that could be refused."""
    compactions: int
    """Beyond the recorded ones."""
    ping_usd: float
    sessions_with_a_loss: int
    lost_usd: float
    """By those sessions."""
    median_session_pct: float | None
    worst_session: SessionSaving | None
    agents: dict[str, Saving]


class Fit(Struct, kw_only=True):
    """The simulated bill on the recorded models against the recorded one, over the requests that have both."""

    simulated_usd: float
    error_pct: float
    median_session_error_pct: float
    """Whichever its sign."""


class Report(Struct, kw_only=True):
    files: int
    sessions: int
    requests: int
    first_request: datetime | None
    last_request: datetime | None
    recorded_usd: float
    models: dict[str, str]
    """By agent, the model that its history is priced as."""
    fit: Fit | None
    presets: dict[str, PresetResult]
    best_preset: str | None
    strategies: dict[str, PresetResult]
    """By `PRESET+STRATEGY`; the preset `off` is a cache strategy alone."""
    best: str | None
    """Of the presets and the strategies."""
    command: str | None
    requests_without_usage: int
    unpriced_requests: dict[str, int]
    """By model. They are in no dollar figure."""
    skipped: dict[str, int]
    interrupted: bool

    @property
    def results(self) -> dict[str, PresetResult]:
        return self.presets | self.strategies


def build_report(
    replay: Replay, *, files: int = 0, skipped: Mapping[str, int] | None = None, interrupted: bool = False
) -> Report:
    replays = replay.results()
    sessions = _grouped(replays, lambda each: each.session)
    results = {name: _preset_result(replays, sessions.values(), name) for name in replay.configs}
    alone = {name: result for name, result in results.items() if "+" not in name}
    best = _best(results)
    return Report(
        files=files,
        sessions=len(sessions),
        requests=sum(each.requests for each in replays),
        first_request=datetime.fromtimestamp(min(each.first_at for each in replays), UTC) if replays else None,
        last_request=datetime.fromtimestamp(max(each.last_at for each in replays), UTC) if replays else None,
        recorded_usd=sum(each.recorded_usd for each in replays),
        models={agent: model for agent, model in replay.models.items() if any(r.agent == agent for r in replays)},
        fit=_fit(sessions.values()),
        presets=alone,
        best_preset=_best(alone),
        strategies={name: result for name, result in results.items() if name not in alone},
        best=best,
        command=best and _command(best, results[best]),
        requests_without_usage=sum(each.without_usage for each in replays),
        unpriced_requests=dict(Counter(model for each in replays for model in each.unpriced)),
        skipped={reason: count for reason, count in sorted((skipped or {}).items()) if count},
        interrupted=interrupted,
    )


def _command(name: str, result: PresetResult) -> str:
    preset, _, strategy = name.partition("+")
    agent = "codex" if max(result.agents, key=lambda each: result.agents[each].saved_usd) == "codex" else "claude"
    return f"context-guru run --preset {preset} --cache-strategy {strategy or 'none'} -- {agent}"


def _best(results: Mapping[str, PresetResult]) -> str | None:
    """Of two that save the same, the first. The default strategy is not given up for a trifle."""
    paying = {name: round(result.saved_usd, 9) for name, result in results.items() if result.saved_usd > 0}
    best = max(paying, key=paying.__getitem__, default=None)
    if best and (warm := f"{best}+{DEFAULT_STRATEGY}") in paying:
        return warm if results[best].saved_pct - results[warm].saved_pct < WORTH_TURNING_OFF_PCT else best
    return best


def _grouped(replays: Sequence[Replayed], key: Callable[[Replayed], str]) -> dict[str, list[Replayed]]:
    groups = defaultdict(list)
    for each in replays:
        groups[key(each)].append(each)
    return dict(sorted(groups.items()))


def _saving(replays: Sequence[Replayed], preset: str) -> dict[str, float]:
    baseline = sum(each.direct.usd for each in replays)
    saved = sum(each.direct.usd - each.proxied[preset].usd for each in replays)
    return {"baseline_usd": baseline, "saved_usd": saved, "saved_pct": 100 * saved / baseline if baseline else 0.0}


def _preset_result(replays: Sequence[Replayed], sessions: Iterable[list[Replayed]], preset: str) -> PresetResult:
    bills = [each.proxied[preset] for each in replays]
    priced = [
        SessionSaving(**saving, session=parts[0].session, agent=parts[0].agent, project=parts[0].project)
        for parts in sessions
        if (saving := _saving(parts, preset))["baseline_usd"]
    ]
    agents = {agent: _saving(parts, preset) for agent, parts in _grouped(replays, lambda each: each.agent).items()}
    return PresetResult(
        **_saving(replays, preset),
        recoveries=sum(bill.recoveries for bill in bills),
        blind_edits=sum(bill.blind_edits for bill in bills),
        failed_conversations=0,
        compactions=sum(bill.compactions for bill in bills),
        ping_usd=sum(bill.ping_usd for bill in bills),
        sessions_with_a_loss=sum(each.saved_usd < 0 for each in priced),
        lost_usd=sum(-each.saved_usd for each in priced if each.saved_usd < 0),
        median_session_pct=statistics.median(each.saved_pct for each in priced) if priced else None,
        worst_session=min(priced, key=lambda each: each.saved_pct, default=None),
        agents={agent: Saving(**saving) for agent, saving in agents.items() if saving["baseline_usd"]},
    )


def _fit(sessions: Iterable[list[Replayed]]) -> Fit | None:
    pairs = [
        (sum(each.simulated_usd for each in parts), recorded)
        for parts in sessions
        if (recorded := sum(each.recorded_usd for each in parts))
    ]
    if not pairs:
        return None
    simulated, recorded = map(sum, zip(*pairs, strict=True))
    return Fit(
        simulated_usd=simulated,
        error_pct=100 * (simulated / recorded - 1),
        median_session_error_pct=statistics.median(100 * abs(ours / theirs - 1) for ours, theirs in pairs),
    )
