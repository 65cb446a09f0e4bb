"""Running totals of this process's outcomes. They start from zero with it; history is the dashboard's."""

import threading
from collections import Counter, defaultdict
from copy import deepcopy
from dataclasses import dataclass, field

from proxy.errors import Refused
from proxy.outcome import ComponentRun, ModelCall, Outcome

_TRACKED_SELECTORS = 200


@dataclass
class ComponentTotals:
    sums: defaultdict[str, float] = field(default_factory=lambda: defaultdict(int))
    gates: Counter[str] = field(default_factory=Counter)

    def add(self, run: ComponentRun) -> None:
        figures = {
            "runs": 1,
            "acted": run.acted,
            "acted_fresh": run.acted and run.mutated,
            "acted_replay": run.acted and not run.mutated,
            "mutated": run.mutated,
            "reverted": run.reverted,
            "skipped": run.skipped,
            "discarded_changes": run.discarded,
            "saved_tokens": run.saved_gross,
            "saved_tokens_unique": run.saved_unique,
            "saved_usd": run.saved_usd,
            "duration_ms": run.duration_ms,
        }
        _add(self.sums, figures)
        self.gates.update(run.gates)


@dataclass
class RunningTotals:
    sums: defaultdict[str, float] = field(default_factory=lambda: defaultdict(int))
    components: defaultdict[str, ComponentTotals] = field(default_factory=lambda: defaultdict(ComponentTotals))
    potential: defaultdict[str, ComponentTotals] = field(default_factory=lambda: defaultdict(ComponentTotals))
    calls: defaultdict[str, defaultdict[str, float]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(int))
    )
    """Model calls, by the component that made them."""
    filters: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """By `family/filter`."""
    selector_misses: Counter[str] = field(default_factory=Counter)
    refusals: Counter[str] = field(default_factory=Counter)
    tenant_refusals: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))


def _add(sums: defaultdict[str, float], figures: dict[str, float]) -> None:
    for name, value in figures.items():
        sums[name] += value


class Tally:
    def __init__(self) -> None:
        self._totals = RunningTotals()
        self._lock = threading.Lock()

    def totals(self) -> RunningTotals:
        with self._lock:
            return deepcopy(self._totals)

    def refused(self, refusal: Refused) -> None:
        with self._lock:
            self._totals.refusals[refusal.reason] += 1
            if refusal.tenant:
                self._totals.tenant_refusals[refusal.tenant][refusal.reason] += 1

    def record(self, outcome: Outcome) -> None:
        with self._lock:
            for call in outcome.model_calls:
                self._model_call(call)
            if outcome.kind == "request":
                self._request(outcome)

    def _request(self, outcome: Outcome) -> None:
        totals, usage = self._totals, outcome.usage
        path = "bypassed" if outcome.bypassed else "shaped"
        figures = {
            "requests": 1,
            "tokens_before": outcome.tokens_before,
            "tokens_after": outcome.tokens_after,
            "saved_tokens_unique": outcome.saved_unique,
            "attempted_tokens": outcome.attempted_tokens,
            "frozen_tokens": outcome.frozen_tokens,
            "wasted_tokens": outcome.expand_tokens,
            "bounces": outcome.expands,
            "expand_unresolved_missing": outcome.expands_missing,
            "expand_unresolved_malformed": outcome.expands_malformed,
            "sync_enforced": outcome.mode == "sync" and not outcome.bypassed,
            "compaction_resets": outcome.cache_miss_detail == "history_changed",
            "fresh_input_tokens": usage.fresh_input,
            "cache_read_tokens": usage.cache_read,
            "cache_write_tokens": usage.cache_write,
            "output_tokens": usage.output_tokens,
            "usage_unparsed": outcome.status < 300 and outcome.token_accounting == "missing",
            "cg_added_ms": outcome.cg_latency_ms,
            f"{path}_requests": 1,
            f"{path}_upstream_ms": outcome.upstream_ms,
            "sse_streamed": outcome.parameters.stream,
            "sse_ttfb_ms": outcome.ttfb_ms * outcome.parameters.stream,
            "sse_expand_after_stream": outcome.parameters.stream and outcome.expands > 0,
        }
        _add(totals.sums, figures)
        for run in outcome.components:
            totals.components[run.component].add(run)
            if run.component == "cmdfilter":
                self._filters(run)
        if potential := outcome.potential:
            observed = {"observed": 1, "observed_tokens": outcome.tokens_before, "overhead_ms": potential.overhead_ms}
            _add(totals.sums, observed | {"potential_saved_tokens": potential.saved_tokens})
            for run in potential.components:
                totals.potential[run.component].add(run)

    def _filters(self, run: ComponentRun) -> None:
        for name, (gross, unique) in run.saved_by_detail.items():
            self._totals.filters[name].update(acts=1, saved_tokens=gross, saved_tokens_unique=unique)
        misses = self._totals.selector_misses
        for selector, count in run.details.items():
            if selector not in misses and len(misses) >= _TRACKED_SELECTORS:
                del misses[min(misses, key=misses.__getitem__)]
            misses[selector] += count

    def _model_call(self, call: ModelCall) -> None:
        figures = {
            "calls": 1,
            "input_tokens": call.usage.prompt,
            "output_tokens": call.usage.output_tokens,
            "cache_read_tokens": call.usage.cache_read,
            "cache_write_tokens": call.usage.cache_write,
            "truncated": call.rejection == "reply_truncated",
            "timeouts": call.rejection == "timeout",
            "errors": call.rejection.startswith("error"),
            "unpriced": call.cost_usd is None,
            "cost_usd": call.cost_usd or 0.0,
            "latency_ms": call.latency_ms,
        }
        _add(self._totals.calls[call.component], figures)
