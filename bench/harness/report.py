"""A run's arms, added up and compared. A figure with nothing behind it is None."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import Any

from pydantic import BaseModel, ConfigDict

from bench.harness.intervals import ByTask, quotient
from bench.harness.models import Run, Trial
from dashboard.reports.totals import ratio
from proxy.field_docs import add_field_docs

_BASELINES = ("off", "direct", "baseline", "control", "none")
"""The other arms are compared with the first of these that a run has, or else with its first arm."""


class BenchmarkPart(BaseModel):
    model_config = ConfigDict(json_schema_extra=add_field_docs, from_attributes=True)


class PairedChange(BenchmarkPart):
    """Against the baseline arm, on the tasks that both ran, with a 95% interval. A saving is negative."""

    pct: float
    low_pct: float | None
    high_pct: float | None


class BenchmarkArm(BenchmarkPart):
    arm: str
    tasks: int
    """Different ones."""
    trials: int
    """Rows."""
    scored: int
    """Rows without an exception."""
    priced: int
    """Rows with a cost. Each dollar figure is of these alone."""
    solved: int | None
    """Rows with a reward of 1 or more, even if an exception followed."""
    solve_rate: float | None
    """`solved`, of `judged`."""
    judged: int
    """Rows that were solved, or had no exception."""
    mean_reward: float | None
    mean_steps: float | None
    total_cost_usd: float | None
    mean_cost_usd: float | None
    total_norm_cost_usd: float | None
    cost_per_solve_usd: float | None
    cost_per_solve_low_usd: float | None
    cost_per_solve_high_usd: float | None
    cache_hit_rate: float | None
    mean_wall_s: float | None
    exceptions: int
    cost_change: PairedChange | None
    cost_per_solve_change: PairedChange | None


class BenchmarkRun(BenchmarkPart):
    id: int
    name: str
    ts: int
    dataset: str | None
    model: str | None
    summary: dict[str, Any] | None
    cost_only: bool
    """No row has a reward, as after `context-guru replay --out`."""
    skipped: list[str]
    arms: list[BenchmarkArm]
    """The baseline is the first."""


class BenchmarkTask(BenchmarkPart):
    arm: str
    task: str
    reward: float | None
    steps: float | None
    prompt_tokens: int | None
    completion_tokens: int | None
    cached_tokens: int | None
    cache_read: int | None
    cache_write: int | None
    fresh_input: int | None
    cost_usd: float | None
    norm_cost_usd: float | None
    wall_s: float | None
    agent_wall_s: float | None
    exception: bool
    cost_change_usd: float | None = None
    """Against the same task's mean cost in the baseline arm."""


def run_report(run: Run) -> BenchmarkRun:
    arms, summary = _arms(run), json.loads(run.summary) if run.summary else None
    texts = {key: value for key, value in (summary or {}).items() if isinstance(value, str)}
    baseline = next(iter(arms.values()), [])
    return BenchmarkRun(
        id=run.pk,
        name=run.name,
        ts=run.ts,
        dataset=texts.get("dataset"),
        model=texts.get("model"),
        summary=summary,
        cost_only=all(trial.reward is None for trials in arms.values() for trial in trials),
        skipped=run.skipped,
        arms=[_arm(name, trials, [] if trials is baseline else baseline) for name, trials in arms.items()],
    )


def task_rows(run: Run, only_arm: str = "") -> list[BenchmarkTask]:
    arms, rows = _arms(run), []
    baseline = next(iter(arms), "")
    priced = _priced(arms.get(baseline, []))
    costs, attempts = _by_task(priced, _cost), _by_task(priced, _once)
    for trial in (trial for name, trials in arms.items() if only_arm in ("", name) for trial in trials):
        rows.append(row := BenchmarkTask.model_validate(trial))
        if trial.arm != baseline and trial.cost_usd is not None and trial.task in costs:
            row.cost_change_usd = trial.cost_usd - costs[trial.task] / attempts[trial.task]
    return sorted(rows, key=lambda row: row.task)


def _arms(run: Run) -> dict[str, list[Trial]]:
    arms = defaultdict(list)
    for trial in run.trials.order_by("id"):
        arms[trial.arm].append(trial)
    return {name: arms[name] for name in (*_BASELINES, *sorted(arms)) if name in arms}


def _arm(name: str, trials: Sequence[Trial], baseline: Sequence[Trial]) -> BenchmarkArm:
    scored, priced = [trial for trial in trials if not trial.exception], _priced(trials)
    rewarded = any(trial.reward is not None for trial in trials)
    solved, judged = sum(trial.solved for trial in trials), sum(trial.solved or not trial.exception for trial in trials)
    per_solve, low, high = quotient([_by_task(priced, _cost)], [_by_task(priced, _solve)])
    return BenchmarkArm(
        arm=name,
        tasks=len({trial.task for trial in trials}),
        trials=len(trials),
        judged=judged,
        scored=len(scored),
        priced=len(priced),
        solved=solved if rewarded else None,
        solve_rate=ratio(solved, judged) if rewarded else None,
        mean_reward=_known(fmean, (trial.reward for trial in trials)),
        mean_steps=_known(fmean, (trial.steps for trial in trials)),
        total_cost_usd=_known(sum, (trial.cost_usd for trial in trials)),
        mean_cost_usd=_known(fmean, (trial.cost_usd for trial in trials)),
        total_norm_cost_usd=_known(sum, (trial.norm_cost_usd for trial in trials)),
        cost_per_solve_usd=per_solve,
        cost_per_solve_low_usd=low,
        cost_per_solve_high_usd=high,
        cache_hit_rate=_hit_rate(trials),
        mean_wall_s=_known(fmean, (trial.wall_s for trial in trials)),
        exceptions=len(trials) - len(scored),
        cost_change=_change(priced, _priced(baseline), per=_once),
        cost_per_solve_change=_change(priced, _priced(baseline), per=_solve),
    )


def _change(trials: Sequence[Trial], baseline: Sequence[Trial], per: Callable[[Trial], float]) -> PairedChange | None:
    shared = {trial.task for trial in trials} & {trial.task for trial in baseline}
    ours, theirs = ([trial for trial in arm if trial.task in shared] for arm in (trials, baseline))
    found = quotient([_by_task(ours, _cost), _by_task(theirs, per)], [_by_task(theirs, _cost), _by_task(ours, per)])
    pct, low, high = (None if each is None else 100 * (each - 1) for each in found)
    return None if pct is None else PairedChange(pct=pct, low_pct=low, high_pct=high)


def _hit_rate(trials: Sequence[Trial]) -> float | None:
    read = prompt = 0
    for trial in trials:
        if trial.cache_read is not None and trial.fresh_input is not None:
            read, prompt = read + trial.cache_read, prompt + trial.cache_read + trial.fresh_input
            prompt += trial.cache_write or 0
        elif trial.cached_tokens is not None and trial.prompt_tokens is not None:
            read, prompt = read + trial.cached_tokens, prompt + trial.prompt_tokens
    return ratio(read, prompt)


def _known(combine: Callable[[list[float]], float], values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return combine(known) if known else None


def _priced(trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.cost_usd is not None]


def _by_task(trials: Sequence[Trial], amount: Callable[[Trial], float]) -> ByTask:
    totals: defaultdict[str, float] = defaultdict(float)
    for trial in trials:
        totals[trial.task] += amount(trial)
    return totals


def _cost(trial: Trial) -> float:
    return trial.cost_usd or 0.0


def _solve(trial: Trial) -> float:
    return trial.solved


def _once(trial: Trial) -> float:
    return 1
