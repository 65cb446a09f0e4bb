"""What each component saved and cost, and whether it earns its place."""

# mypy: disable-error-code="prop-decorator"

from collections import Counter
from typing import Literal

from django.db.models import Count, F, QuerySet, Sum
from pydantic import Field, computed_field

from dashboard.filters import Selection
from dashboard.models import RequestComponent, RequestModelCall, RunPattern
from dashboard.reports.matches import Matches
from dashboard.reports.measures import Measures, Sums, measure_by, sums
from dashboard.reports.totals import Report, ratio
from dashboard.totals.counts import Counts, Numbers, of_calls, of_runs, of_savings
from dashboard.totals.reading import TotalsSource

Verdict = Literal["earning", "underwater", "unpriced", "structural", "failing", "costly_inert", "inert"]
COSTLY_MS = 5.0
_VERDICTS: dict[Verdict, str] = {
    "earning": "Earning its place",
    "underwater": "Costs more than it saves",
    "unpriced": "Removes tokens, at an unknown price",
    "structural": "Changes the request, removes no text",
    "failing": "Fails on most runs",
    "costly_inert": "Costly and inert",
    "inert": "Inert on this traffic",
}
_RUNS: Measures = {"runs": Count("*"), "duration_ms_total": Sum("duration_ms")}
_SAVINGS: Measures = {"priced_saving": Sum("saved_usd"), **sums("saved_gross", "saved_unique")}
_CALLS: Measures = {
    "llm_calls": Count("*"),
    "priced_calls": Count("cost_usd"),
    "calls_usd": Sum("cost_usd"),
    "llm_saved_tokens": Sum("saved_tokens"),
}


class ComponentFigures(Report):
    component: str
    kind: str = ""
    runs: int = 0
    acted: int = 0
    """`acted_tokens` + `acted_structural`."""
    acted_tokens: int = 0
    """Runs that made the request smaller."""
    acted_structural: int = 0
    """Runs that changed the request in some other way."""
    mutated: int = 0
    reverted: int = 0
    skipped: int = 0
    discarded: int = 0
    """Runs that made an edit which was not sent."""
    errors: int = 0
    saved_gross: int = 0
    saved_unique: int = 0
    duration_ms_total: float = 0.0
    llm_calls: int = 0
    llm_saved_tokens: int = 0
    gates: dict[str, int] = {}
    """Why it declined, and named events; commonest first."""

    priced_saving: float = Field(0.0, exclude=True)
    priced_calls: int = Field(0, exclude=True)
    calls_usd: float = Field(0.0, exclude=True)
    priced_runs: int = Field(0, exclude=True)

    @computed_field
    @property
    def saved_usd(self) -> float | None:
        return self.priced_saving if self.priced_runs or not self.saved_gross else None

    @computed_field
    @property
    def llm_cost_usd(self) -> float | None:
        return self.calls_usd if self.priced_calls or not self.llm_calls else None

    @computed_field
    @property
    def net_usd(self) -> float | None:
        return None if self.saved_usd is None or self.llm_cost_usd is None else self.saved_usd - self.llm_cost_usd

    @computed_field
    @property
    def act_rate(self) -> float:
        """From 0 to 1."""
        return ratio(self.acted, self.runs) or 0.0

    @computed_field
    @property
    def overcount_ratio(self) -> float | None:
        return ratio(self.saved_gross, self.saved_unique)

    @computed_field
    @property
    def duration_ms_avg(self) -> float:
        return ratio(self.duration_ms_total, self.runs) or 0.0

    @computed_field
    @property
    def verdict(self) -> Verdict:
        if self.errors * 2 > self.runs:
            return "failing"
        if self.net_usd is None:
            return "unpriced"
        if self.net_usd:
            return "earning" if self.net_usd > 0 else "underwater"
        if self.acted:
            return "structural"
        return "costly_inert" if self.duration_ms_avg >= COSTLY_MS else "inert"

    @computed_field
    @property
    def verdict_label(self) -> str:
        return _VERDICTS[self.verdict]


class Components(Report):
    components: list[ComponentFigures]
    """Only those that ran; most unique tokens first."""
    potential: list[ComponentFigures]
    """The same for runs in observe mode, which changed and saved nothing."""
    requests_since: int | None
    """Set if the filters need single requests, and some from before this instant have been removed."""


def components(selection: Selection) -> Components:
    source = TotalsSource(selection)
    counts = source.counts() if source.is_kept else _count_stored(selection)

    def listed(observed: bool) -> list[ComponentFigures]:
        rows = [_row(*each) for each in counts.components(observed=observed)]
        return sorted(rows, key=lambda row: (-row.saved_unique, row.component))

    return Components(components=listed(False), potential=listed(True), requests_since=source.requests_since)


def _row(name: str, sums: Numbers, gates: Numbers) -> ComponentFigures:
    kinds = Counter({key.removeprefix("kind/"): runs for key, runs in sums.items() if key.startswith("kind/")})
    named = {"component": name, "kind": max(kinds, key=kinds.__getitem__, default="")}
    return ComponentFigures.model_validate({**sums, **named, "gates": dict(Counter(gates).most_common())})


def _count_stored(selection: Selection) -> Counts:
    patterns, counts = RunPattern.objects.filter(selection.of_tenant), Counts()
    by_pattern = _sums_by_pattern(Matches(selection), patterns)
    for pattern in patterns.values():
        if found := by_pattern.get(pattern["id"]):
            counts.add(of_runs(pattern, found.pop("runs")))
            counts.add(of_savings(pattern, found))
    calls = measure_by(RequestModelCall.objects.filter(request__in=selection.eventful()), F("component"), _CALLS)
    for name, found in calls.items():
        counts.add(of_calls(name, found))
    return counts


def _sums_by_pattern(matches: Matches, patterns: QuerySet[RunPattern]) -> dict[int, Sums]:
    runs = RequestComponent.objects.filter(matches.condition())
    if matches.are_few:
        return measure_by(runs, F("pattern_id"), {**_RUNS, **_SAVINGS})
    # Naming the patterns makes the database walk their index, in which the runs are already grouped.
    idle = measure_by(runs.filter(pattern__in=patterns.filter(saves=False)), F("pattern_id"), _RUNS)
    saving = runs.filter(pattern__in=patterns.filter(saves=True))
    return idle | measure_by(saving, F("pattern_id"), {**_RUNS, **_SAVINGS})
