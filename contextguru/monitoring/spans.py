"""--trace-requests: one OpenTelemetry span a request, by the GenAI conventions. Importing this needs the extra."""

import logging
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.trace import SpanKind, StatusCode, Tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from proxy.errors import BadOption
from proxy.outcome import Outcome, Sink

log = logging.getLogger(__name__)

_PROVIDERS = {
    "bedrock": "aws.bedrock",
    "mantle": "aws.bedrock",
    "vertex": "gcp.vertex_ai",
    "azure": "azure.ai.openai",
    "foundry": "azure.ai.inference",
}
"""The routes whose provider has another name in the conventions."""
_LONGEST_NAME = 200
_STOP_SECONDS = 3


def exporter() -> SpanExporter | None:
    """As the standard variables describe it. None where they turn spans off."""
    kind = _variable("OTEL_TRACES_EXPORTER") or "otlp"
    protocol = _variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or _variable("OTEL_EXPORTER_OTLP_PROTOCOL")
    if kind == "none":
        return None
    if kind != "otlp":
        raise BadOption("OTEL_TRACES_EXPORTER: write otlp or none")
    if protocol not in ("", "http/protobuf", "grpc"):
        raise BadOption("OTEL_EXPORTER_OTLP_PROTOCOL: write http/protobuf or grpc")
    if protocol == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc

        return over_grpc.OTLPSpanExporter()
    from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http

    return over_http.OTLPSpanExporter()


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip().lower()


@contextmanager
def tracing() -> Iterator[Sink | None]:
    """The sink only queues a span. The SDK's own thread sends it, and drops spans once its queue is full."""
    if not (chosen := exporter()):
        yield None
        return
    # They would repeat themselves for each retry and each dropped span.
    for name in ("opentelemetry.exporter", "opentelemetry.sdk._shared_internal"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    ours = Resource.create({"service.name": "context-guru", "service.version": version("context-guru")})
    provider = TracerProvider(resource=ours.merge(OTELResourceDetector().detect()), shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(_Reporting(chosen)))
    try:
        yield partial(_record, provider.get_tracer("context-guru", version("context-guru")))
    finally:
        (last := threading.Thread(target=provider.shutdown, name="last-spans", daemon=True)).start()
        last.join(_STOP_SECONDS)


class _Reporting(SpanExporter):
    """Logs when the collector stops taking spans, and when it takes them again."""

    def __init__(self, inner: SpanExporter) -> None:
        self._inner, self._last = inner, SpanExportResult.SUCCESS

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        if (result := self._inner.export(spans)) != self._last:
            trouble = "does not take spans, so they are dropped. Check OTEL_EXPORTER_OTLP_ENDPOINT and its headers"
            works = result == SpanExportResult.SUCCESS
            log.warning("The OpenTelemetry collector %s.", "takes spans again" if works else trouble)
        self._last = result
        return result

    def shutdown(self) -> None:
        self._inner.shutdown()


def _record(tracer: Tracer, outcome: Outcome) -> None:
    if outcome.kind != "request":
        return
    parent = TraceContextTextMapPropagator().extract({"traceparent": outcome.traceparent})
    name, start = f"chat {outcome.model[:_LONGEST_NAME]}".strip(), outcome.ts * 1_000_000
    span = tracer.start_span(name, parent, SpanKind.CLIENT, _attributes(outcome), start_time=start)
    if outcome.error:
        span.set_status(StatusCode.ERROR)
    span.end(start + round((outcome.cg_latency_ms + outcome.upstream_ms) * 1_000_000))


def _attributes(outcome: Outcome) -> dict[str, Any]:
    """Ids, numbers and the names of models. Never a text, a tool's name or a project's."""
    asked, usage = outcome.parameters, outcome.usage
    found: dict[str, Any] = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": _PROVIDERS.get(outcome.provider, outcome.provider),
        "gen_ai.conversation.id": outcome.session_id,
        "gen_ai.request.model": outcome.model[:_LONGEST_NAME],
        "gen_ai.request.stream": asked.stream or None,
        "gen_ai.request.max_tokens": asked.max_tokens,
        "gen_ai.request.temperature": asked.temperature,
        "gen_ai.request.top_p": asked.top_p,
        "gen_ai.response.id": outcome.response_id[:_LONGEST_NAME],
        "gen_ai.response.finish_reasons": [outcome.stop_reason] if outcome.stop_reason else None,
        "gen_ai.response.time_to_first_chunk": outcome.ttfb_ms / 1000 if asked.stream and outcome.ttfb_ms else None,
        "http.response.status_code": outcome.status,
        "error.type": outcome.error,
        "user.id": outcome.tenant_id,
        "context_guru.preset": outcome.preset,
        "context_guru.cost_usd": outcome.money.cost_usd if outcome.money else None,
    }
    if usage.prompt:
        found |= {
            "context_guru.token_accounting": outcome.token_accounting,
            "gen_ai.usage.input_tokens": usage.prompt,
            "gen_ai.usage.cache_read.input_tokens": usage.cache_read,
            "gen_ai.usage.cache_write.input_tokens": usage.cache_write,
            "gen_ai.usage.output_tokens": usage.output_tokens,
        }
    return {name: value for name, value in found.items() if value is not None and value != ""}
