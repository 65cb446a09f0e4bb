"""What /api/holdout says."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from django.db.models import Count, Q
from django.http import Http404
from pydantic import BaseModel, ConfigDict

from bench.holdout.inference import ArmComparison, Ratio, Verdict
from bench.holdout.sessions import ArmSession, experiment_starts, sessions_of
from dashboard.filters import Selection
from dashboard.reports.measures import count_of, measure
from dashboard.reports.totals import ratio
from proxy.field_docs import add_field_docs
from proxy.levers.compact_window import CompactWindow
from proxy.pipeline.experiments import Experiment

ARMS = ("control", "treatment")
_SMALLEST_CHANGE_SOUGHT, _CHANGE_SOUGHT_AT_FIRST = 0.03, 0.10
_SHARE_OF_VIEW = 0.9
"""Of the requests in view, how many must be on the experiment's preset for its result to speak for them."""


class HoldoutPart(BaseModel):
    model_config = ConfigDict(json_schema_extra=add_field_docs)


class HoldoutArm(HoldoutPart):
    arm: str
    sessions: int
    unpriced_sessions: int
    """Further sessions, left out because no request of theirs has a price."""
    unpriced_calls: int
    """Requests and model calls that add nothing to the cost, because theirs is unknown."""
    prompts: int
    requests: int
    cost_usd: float
    """Billed, with pings and our own model calls."""
    cost_per_session_usd: float | None
    cost_per_prompt_usd: float | None
    requests_per_prompt: float | None
    tool_error_rate: float | None
    """Of tool results, from 0 to 1."""
    recoveries: int


class ArmDifference(HoldoutPart):
    """Treatment's cost per session against control's, with a 95% interval. A saving is negative."""

    pct: float
    low_pct: float
    high_pct: float


class ExperimentSummary(HoldoutPart):
    id: str
    preset: str
    holdout: float
    first_ts: int
    last_ts: int
    """When its newest session started."""


class Holdout(HoldoutPart):
    verdict: Verdict | Literal["off"] = "off"
    sentence: str = "No session has started under a holdout."
    experiment: ExperimentSummary | None = None
    experiments: list[ExperimentSummary] = []
    arms: list[HoldoutArm] = []
    difference: ArmDifference | None = None
    """Null until the sessions bound it."""
    estimated_pct: float | None = None
    """The same difference by the per-request estimate, which takes the agent's steps as given."""
    more_sessions: int | None = None
    """About how many it takes, while it is too early."""
    leaves_out_window: bool = False
    """Sessions that were left alone compacted earlier too, so the difference does not show what that saves."""
    supports_estimate: bool = False
    """There is a verdict, the estimate is inside its interval, and none of our own costs is unknown."""
    basis: Literal["measured", "estimated"] = "estimated"
    """The badge for the saving that /api/stats gives under the same filters."""


def holdout(selection: Selection, asked: str = "") -> Holdout:
    """The experiment that last gained a session, unless another is asked for."""
    summaries = {name: _summary(name, starts) for name, starts in experiment_starts(selection).items()}
    if asked and asked not in summaries:
        raise Http404
    if not summaries:
        return Holdout()
    chosen = summaries[asked or next(iter(summaries))]
    report = compare(sessions_of(selection, chosen.id), chosen.holdout)
    report.experiment, report.experiments = chosen, list(summaries.values())
    if (
        report.supports_estimate
        and not report.leaves_out_window
        and _speaks_for(selection, Experiment.parse(chosen.id))
    ):
        report.basis = "measured"
    return report


def compare(sessions: Sequence[ArmSession], fraction: float) -> Holdout:
    priced = [session for session in sessions if session.totals["priced"]]
    comparison = ArmComparison(fraction)
    for session in priced:
        comparison.add(session.spent_usd, control=session.arm == "control", kind=session.kind)
    treated = [session for session in priced if session.arm == "treatment"]
    shared = any(session.totals["windowed"] for session in priced if session.arm == "control")
    without = sum(each.without_usd - shared * each.totals[CompactWindow.line] for each in treated)
    estimate = ratio(sum(each.spent_usd for each in treated), without)
    found = comparison.ratio()
    report = Holdout(
        verdict=found.verdict if found else "too_early",
        arms=[_arm(name, [session for session in sessions if session.arm == name]) for name in ARMS],
        difference=found
        and ArmDifference(pct=_pct(found.estimate), low_pct=_pct(found.low), high_pct=_pct(found.high)),
        leaves_out_window=shared,
        estimated_pct=None if estimate is None else _pct(estimate),
    )
    if found and found.verdict != "too_early":
        near, far = sorted(abs(_pct(end)) for end in (found.low, found.high))
        report.sentence = f"Sessions are {found.verdict} with context-guru, by {_said(near)} to {_said(far)}."
        own_costs_known = not any(each.totals["unpriced_model_calls"] for each in treated)
        report.supports_estimate = own_costs_known and estimate is not None and found.low <= estimate <= found.high
    elif needed := comparison.sessions_needed(1 + (change := _change_sought(found, estimate))):
        report.more_sessions = _rounded(max(needed - len(priced), len(priced) // 10, 10))
        report.sentence = (
            f"Too early: it needs about {report.more_sessions:,} more sessions to show a "
            f"{'saving' if change < 0 else 'rise'} of {abs(change):.0%}."
        )
    else:
        report.sentence = "Too early: every session is held out, so there is nothing to compare them with."
    return report


def _summary(name: str, starts: list[int]) -> ExperimentSummary:
    preset, _, fraction = Experiment.parse(name)
    return ExperimentSummary(id=name, preset=preset, holdout=fraction, first_ts=min(starts), last_ts=max(starts))


def _arm(name: str, sessions: Sequence[ArmSession]) -> HoldoutArm:
    priced = [session for session in sessions if session.totals["priced"]]
    totals = sum((session.totals for session in priced), Counter[str]())
    spent = sum(session.spent_usd for session in priced)
    return HoldoutArm(
        arm=name,
        sessions=len(priced),
        unpriced_sessions=len(sessions) - len(priced),
        unpriced_calls=totals["requests"] - totals["priced"] + totals["unpriced_model_calls"],
        prompts=totals["prompts"],
        requests=totals["requests"],
        cost_usd=spent,
        cost_per_session_usd=ratio(spent, len(priced)),
        cost_per_prompt_usd=ratio(spent, totals["prompts"]),
        requests_per_prompt=ratio(totals["requests"], totals["prompts"]),
        tool_error_rate=ratio(totals["tool_errors"], totals["tool_results"]),
        recoveries=totals["expands"],
    )


def _change_sought(found: Ratio | None, estimate: float | None) -> float:
    """The per-request estimate moves little from day to day, so the plan follows it until the sessions rule it out."""
    if found is None:
        return -min(0.9, max(1 - (estimate or 1), _CHANGE_SOUGHT_AT_FIRST))
    plausible = estimate and found.low <= estimate <= found.high and abs(estimate - 1) >= _SMALLEST_CHANGE_SOUGHT
    change = (estimate if estimate and plausible else found.estimate) - 1
    return math.copysign(max(abs(change), _SMALLEST_CHANGE_SOUGHT), change)


def _speaks_for(selection: Selection, experiment: Experiment) -> bool:
    if selection.without("preset").values:
        return False
    same_settings = Q(experiment="") | Q(experiment__startswith=f"{experiment.preset}:{experiment.settings}:")
    proxied = selection.traffic().filter(imported=False, mode="sync")
    counts = measure(proxied, {"all": Count("*"), "same": count_of(same_settings, preset=experiment.preset)})
    return (ratio(counts["same"], counts["all"]) or 0) >= _SHARE_OF_VIEW


def _pct(cost_ratio: float) -> float:
    return 100 * (cost_ratio - 1)


def _said(pct: float) -> str:
    return f"{pct:.0f}%" if pct >= 1 else f"{max(pct, 0.1):.1f}%"


def _rounded(count: int) -> int:
    """To two digits."""
    return round(count, 2 - len(str(count)))
