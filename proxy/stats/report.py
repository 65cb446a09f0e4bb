"""The document at `/stats`. Benchmark harnesses parse it, so its keys are only ever added to."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from proxy.cheap_model import CheapModelOptions
from proxy.stats.tally import ComponentTotals, RunningTotals

Document = dict[str, Any]

_SUMS = (
    "requests",
    "tokens_before",
    "tokens_after",
    "saved_tokens_unique",
    "attempted_tokens",
    "frozen_tokens",
    "wasted_tokens",
    "bounces",
    "sync_enforced",
    "compaction_resets",
    "fresh_input_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "output_tokens",
    "usage_unparsed",
    "sse_streamed",
    "sse_expand_after_stream",
    "expand_unresolved_malformed",
    "expand_unresolved_missing",
)
_CALLERS = {"llm": "extract_llm", "summarize": "summarize", "agentdiet": "agentdiet"}
_OBSERVE_NOTICE = "Nothing was changed. The potential_* fields say what sync mode would have removed."
_OBSERVE_LLM_NOTICE = "Components that call a model make no calls in observe mode, so their savings are not counted."


def _over(part: float, whole: float, scale: float = 1) -> float:
    return round(scale * part / whole, 4) if whole else 0.0


def report(
    totals: RunningTotals, *, mode: str, models: CheapModelOptions, observe_queue: Mapping[str, int]
) -> Document:
    sums, components = totals.sums, totals.components
    saved = sums["tokens_before"] - sums["tokens_after"]
    new_input = sums["fresh_input_tokens"] + sums["cache_write_tokens"]
    document = {name: sums[name] for name in _SUMS} | {
        "mode": mode,
        "saved_tokens": saved,
        "adjusted_saved": saved - sums["wasted_tokens"],
        "overcount_ratio": _over(saved, sums["saved_tokens_unique"]),
        "savings_pct": _over(saved, sums["tokens_before"], 100),
        "savings_pct_attempted": _over(saved, sums["attempted_tokens"], 100),
        "savings_pct_new_input": _over(saved, new_input and new_input + saved, 100),
        "cg_added_ms_avg": _over(sums["cg_added_ms"], sums["requests"]),
        "upstream_ms_avg": _over(sums["shaped_upstream_ms"], sums["shaped_requests"]),
        "upstream_ms_avg_bypassed": _over(sums["bypassed_upstream_ms"], sums["bypassed_requests"]),
        "sse_ttfb_ms_avg": _over(sums["sse_ttfb_ms"], sums["sse_streamed"]),
        "components": {name: _component(each) for name, each in components.items()},
        "top_passthrough": [name for name, each in components.items() if not each.sums["saved_tokens"]],
        "top_discarded": [name for name, each in components.items() if each.sums["discarded_changes"]],
    }
    return document | _model_calls(totals, models) | _filters(totals) | _observed(totals, mode, observe_queue)


def _component(totals: ComponentTotals) -> Document:
    sums = totals.sums
    verdict = "acted" if sums["acted"] else "moved" if sums["mutated"] else "skipped" if totals.gates else "idle"
    ratio = _over(sums["saved_tokens"], sums["saved_tokens_unique"])
    return {**sums, "overcount_ratio": ratio, "verdict": verdict} | (
        {"gates": dict(totals.gates)} if totals.gates else {}
    )


def _model_calls(totals: RunningTotals, models: CheapModelOptions) -> Document:
    def total(figure: str) -> float:
        return sum(calls[figure] for calls in totals.calls.values())

    document: Document = {
        f"llm_{name}": total(name) for name in ("calls", "input_tokens", "output_tokens", "truncated")
    }
    for prefix, component in _CALLERS.items():
        document |= {f"{prefix}_{name}": totals.calls[component][name] for name in ("timeouts", "errors")}
        document[f"{prefix}_call_timeout_ms"] = round(models.timeout(component) * 1000)
    calls, runs = totals.calls["extract_llm"], totals.components.get("extract_llm", ComponentTotals())
    document["extract"] = {
        "calls": calls["calls"],
        "calls_avoided": runs.gates["reapplied_same_session"],
        "calls_suppressed": runs.gates["economic_gate"],
        "gross_saved_tokens": runs.sums["saved_tokens"],
        "avg_latency_ms": _over(calls["latency_ms"], calls["calls"]),
        "prompt_cache_read_tokens": calls["cache_read_tokens"],
        "prompt_cache_write_tokens": calls["cache_write_tokens"],
        "unpriced_calls": calls["unpriced"],
        "extraction_cost_usd": calls["cost_usd"],
        "gross_value_usd": runs.sums["saved_usd"],
        "net_value_usd": runs.sums["saved_usd"] - calls["cost_usd"],
    }
    return document


def _filters(totals: RunningTotals) -> Document:
    families: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for name, figures in totals.filters.items():
        families[name.partition("/")[0]].update(figures)
    found = {
        "cmdfilter_families": dict(families),
        "cmdfilter_filters": {name.partition("/")[2]: figures for name, figures in totals.filters.items()},
        "cmdfilter_selector_misses": [{"selector": s, "count": n} for s, n in totals.selector_misses.most_common()],
    }
    return {name: value for name, value in found.items() if value}


def _observed(totals: RunningTotals, mode: str, queue: Mapping[str, int]) -> Document:
    sums = totals.sums
    document: Document = {
        "observe_hypothetical_requests": sums["observed"],
        "actual_baseline_tokens": sums["observed_tokens"],
        "projected_optimized_tokens": sums["observed_tokens"] - sums["potential_saved_tokens"],
        "potential_saved_tokens": sums["potential_saved_tokens"],
        "potential_savings_pct": _over(sums["potential_saved_tokens"], sums["observed_tokens"], 100),
        "potential_overhead_ms_avg": _over(sums["overhead_ms"], sums["observed"]),
    }
    if mode == "observe" or sums["observed"]:
        document |= {"observe_notice": _OBSERVE_NOTICE, "observe_queue": dict(queue)}
    if totals.potential:
        document["potential_components"] = {name: _component(each) for name, each in totals.potential.items()}
    if totals.potential.keys() & _CALLERS.values():
        document["observe_llm_notice"] = _OBSERVE_LLM_NOTICE
    return document
