"""The `/stats` document as Prometheus metrics."""

from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from proxy.stats.report import Document

Samples = Iterable[tuple[tuple[str, ...], float]]

_COUNTERS = {
    "requests": ("requests", "Requests relayed."),
    "tokens_before": ("tokens_before", "Tokens of message text that clients sent."),
    "tokens_after": ("tokens_after", "Tokens of message text that went upstream."),
    "saved_tokens": ("saved_tokens", "Tokens left out, counted again on every turn that resends them."),
    "saved_tokens_unique": ("saved_tokens_unique", "Tokens left out, each counted once."),
    "wasted_tokens": ("wasted_tokens", "Tokens that the model asked back."),
    "expand_bounces": ("bounces", "Calls of the recovery tool."),
    "usage_unparsed": ("usage_unparsed", "Successful replies that reported no usage."),
    "unaccounted_requests": ("unaccounted_requests", "Requests that were relayed but are in no total."),
    "llm_calls": ("llm_calls", "Model calls made by components."),
}
_OUTCOMES = {
    "ran": "runs",
    "mutated": "mutated",
    "acted": "acted",
    "discarded": "discarded_changes",
    "reverted": "reverted",
}
_TIERS = ("fresh_input", "cache_read", "cache_write", "output")


def family(name: str, description: str, labels: tuple[str, ...], samples: Samples, *, gauge: bool = False) -> Metric:
    metric = (GaugeMetricFamily if gauge else CounterMetricFamily)(f"cg_{name}", description, labels=labels)
    for values, figure in samples:
        metric.add_metric(values, figure)
    return metric


def _by(name: str, description: str, label: str, figures: Mapping[str, float]) -> Metric:
    return family(name, description, (label,), (((key,), figure) for key, figure in figures.items()))


def metrics(stats: Document) -> Iterator[Metric]:
    for name, (key, description) in _COUNTERS.items():
        yield family(name, description, (), [((), stats[key])])
    yield _by(
        "billed_tokens", "Tokens that providers billed.", "tier", {tier: stats[f"{tier}_tokens"] for tier in _TIERS}
    )
    yield _by("sse_streams", "Streamed replies. None is ever buffered.", "path", {"streamed": stats["sse_streamed"]})
    yield _by("refused_requests", "Requests that the proxy itself refused.", "reason", stats["refused_requests"])
    unresolved = {reason: stats[f"expand_unresolved_{reason}"] for reason in ("malformed", "missing")}
    yield _by("expand_unresolved", "Recoveries that found no original.", "reason", unresolved)
    yield from _components(stats["components"])
    yield from _model_calls(stats)
    yield from _gauges(stats)


def _components(components: Mapping[str, Document]) -> Iterator[Metric]:
    runs = (((name, outcome), each[key]) for name, each in components.items() for outcome, key in _OUTCOMES.items())
    yield family(
        "component_runs", "Requests on which a component ran, and to what end.", ("component", "outcome"), runs
    )
    gates = (
        ((name, gate), count) for name, each in components.items() for gate, count in each.get("gates", {}).items()
    )
    yield family("component_gate_declines", "Candidates that a gate turned away.", ("component", "gate"), gates)
    for key, description in (("saved_tokens_unique", "Tokens left out, each once."), ("duration_ms", "Time taken.")):
        yield _by(f"component_{key}", description, "component", {name: each[key] for name, each in components.items()})


def _model_calls(stats: Document) -> Iterator[Metric]:
    tokens = {direction: stats[f"llm_{direction}_tokens"] for direction in ("input", "output")}
    yield _by("llm_tokens", "Tokens of the components' model calls.", "direction", tokens)
    callers = ("llm", "summarize", "agentdiet")
    failures = {kind: sum(stats[f"{caller}_{kind}s"] for caller in callers) for kind in ("timeout", "error")}
    yield _by("llm_failures", "Model calls that failed.", "kind", failures)
    extract = stats["extract"]
    calls = {"made": extract["calls"], "avoided": extract["calls_avoided"], "suppressed": extract["calls_suppressed"]}
    yield _by("extract_calls", "Calls that extract_llm made, reused or judged not worth their cost.", "outcome", calls)


def _gauges(stats: Document) -> Iterator[Metric]:
    prompt, extract = sum(stats[f"{tier}_tokens"] for tier in _TIERS[:3]), stats["extract"]
    gauges = {
        "savings_ratio": ("Tokens left out, of all message text.", stats["savings_pct"] / 100),
        "cache_hit_ratio": ("Cache reads, of all input tokens.", stats["cache_read_tokens"] / prompt if prompt else 0),
        "added_latency_ms": ("Mean time that the pipeline took.", stats["cg_added_ms_avg"]),
        "upstream_latency_ms": ("Mean time that the provider took.", stats["upstream_ms_avg"]),
        "sse_ttfb_ms": ("Mean time to a stream's first byte.", stats["sse_ttfb_ms_avg"]),
        "extract_cost_usd": ("What extract_llm's calls cost.", extract["extraction_cost_usd"]),
        "extract_net_value_usd": ("What extract_llm saved, less its calls.", extract["net_value_usd"]),
        "extract_latency_ms": ("Mean time of a call by extract_llm.", extract["avg_latency_ms"]),
    }
    for name, (description, figure) in gauges.items():
        yield family(name, description, (), [((), figure)], gauge=True)
    yield family("build_info", "The running version.", ("version",), [((version("context-guru"),), 1)], gauge=True)
