"""The sessions of an experiment, read from the dashboard's requests."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from django.db.models import Min, Q, QuerySet, Sum

from dashboard.filters import Selection
from dashboard.models import Request
from dashboard.reports.measures import IS_TRAFFIC, count_of, sums, traffic_sums
from proxy.savings import LINES, lines_usd

_ANSWERED = IS_TRAFFIC & Q(status__lt=300)
_MAIN_THREAD = IS_TRAFFIC & Q(thread="")
_KIND = ("tenant_id", "agent", "project", "model")
_MEASURES = {
    **sums("cost_usd", "cg_llm_cost_usd", "unpriced_model_calls", "expands"),
    **sums("baseline_cost_usd"),
    **traffic_sums(*LINES),
    "requests": count_of(_ANSWERED),
    "windowed": count_of(IS_TRAFFIC, compact_window__isnull=False),
    "priced": count_of(_ANSWERED, cost_usd__isnull=False),
    "prompts": count_of(_ANSWERED, user_prompt=True),
    "tool_results": Sum("tool_results", filter=_ANSWERED),
    "tool_errors": Sum("tool_errors", filter=_ANSWERED),
}


@dataclass(frozen=True, kw_only=True)
class ArmSession:
    """With its sub-agents, its side requests, its pings and our own model calls."""

    arm: str
    kind: tuple[str, ...]
    """Account, agent, project and model, as of its first request."""
    totals: Counter[str]

    @property
    def spent_usd(self) -> float:
        return self.totals["cost_usd"] + self.totals["cg_llm_cost_usd"]

    @property
    def without_usd(self) -> float:
        """What the per-request estimate says that it would have cost with no proxy."""
        return self.totals["baseline_cost_usd"] + lines_usd(self.totals)


def _enrolled(selection: Selection) -> QuerySet[Request]:
    """Only the accounts narrow these. Any other filter could cut a session short, or select on what treatment did."""
    return selection.unfiltered().rows().filter(experiment__gt="")


def experiment_starts(selection: Selection) -> dict[str, list[int]]:
    """When each session of each experiment started. The experiment that last gained one comes first."""
    sessions = _enrolled(selection).filter(_MAIN_THREAD).values("experiment", "session_key").annotate(start=Min("ts"))
    starts = defaultdict(list)
    for experiment, start in sessions.order_by().values_list("experiment", "start"):
        starts[experiment].append(start)
    return dict(sorted(starts.items(), key=lambda each: max(each[1]), reverse=True))


def sessions_of(selection: Selection, experiment: str) -> list[ArmSession]:
    """In the order of their first request. A title or the like that led to no conversation is not a session."""
    groups = _enrolled(selection).filter(experiment=experiment).values("session_key", "arm").order_by()
    measured = groups.annotate(first=Min("id", filter=_MAIN_THREAD), **{f"m_{n}": m for n, m in _MEASURES.items()})
    rows: list[Mapping[str, Any]] = [row for row in measured if row["first"] is not None]
    openings = Request.objects.only(*_KIND).in_bulk([row["first"] for row in rows])
    return [
        ArmSession(
            arm=row["arm"],
            kind=attrgetter(*_KIND)(openings[row["first"]]),
            totals=Counter({name: row[f"m_{name}"] or 0 for name in _MEASURES}),
        )
        for row in sorted(rows, key=lambda row: row["first"])
    ]
