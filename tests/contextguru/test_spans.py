"""--trace-requests, against an OTLP receiver on loopback."""

import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from aiohttp import web

from proxy.outcome import Outcome
from tests.support.agent import Agent, bash
from tests.support.product import PATIENCE, Product, wait_until
from tests.support.provider import PLAIN_MODEL, Pause

service = pytest.importorskip("opentelemetry.proto.collector.trace.v1.trace_service_pb2")
TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
BODY = {"model": PLAIN_MODEL, "max_tokens": 50, "stream": True, "messages": [{"role": "user", "content": "Hello"}]}
TOKEN = {"x-context-guru-token": "the-proxys-own-token"}
CLIENT, ERROR = 3, 2


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers["content-length"])))
        self.server.answering.wait(PATIENCE)
        self.send_response(self.server.status if self.headers["x-team"] == "platform" else 401)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def collector():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.bodies, server.status, server.answering = [], 200, threading.Event()
        server.answering.set()
        server.env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "OTEL_EXPORTER_OTLP_HEADERS": "x-team=platform",
            "OTEL_BSP_SCHEDULE_DELAY": "20",
        }
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def product(provider_server, collector):
    env = collector.env | {"PROXY_TOKEN": TOKEN["x-context-guru-token"]}
    with Product("--trace-requests", upstream=provider_server.url, env=env) as product:
        yield product


@pytest.fixture
def spans(collector):
    """Waits for that many of this test's spans."""
    collector.bodies.clear()

    def received():
        exports = [service.ExportTraceServiceRequest.FromString(body) for body in collector.bodies]
        return [
            span for each in exports for of in each.resource_spans for scope in of.scope_spans for span in scope.spans
        ]

    return lambda count: wait_until(lambda: len(found := received()) >= count and found)


def attributes(holder):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in holder.attributes}


def ask(product, **headers):
    return product.http.post("/anthropic/v1/messages", json=BODY, headers={"x-api-key": "key"} | headers)


def test_a_request_joins_the_callers_trace_with_its_usage_and_none_of_its_text(product, provider, collector, spans):
    agent = Agent(provider, product.url, headers=TOKEN | {"traceparent": f"00-{TRACE}-{PARENT}-01"})
    agent.say("Working directory: /home/ada/moonshot")
    agent.turn(bash("cat launch-codes"))
    agent.answer("periwinkle")
    agent.turn("Done.")
    _, span = spans(2)
    found, usage = attributes(span), provider.charges[-1].usage
    assert (span.name, span.kind, span.status.code) == (f"chat {agent.client.model}", CLIENT, 0)
    assert (span.trace_id.hex(), span.parent_span_id.hex()) == (TRACE, PARENT)
    assert span.end_time_unix_nano > span.start_time_unix_nano
    assert usage.cache_read and "error.type" not in found
    assert found == found | {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "anthropic",
        "gen_ai.conversation.id": agent.session,
        "gen_ai.usage.input_tokens": usage.fresh_input + usage.cache_read + usage.cache_write,
        "gen_ai.usage.cache_read.input_tokens": usage.cache_read,
        "gen_ai.usage.cache_write.input_tokens": usage.cache_write,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "context_guru.token_accounting": "complete",
    }
    [batch] = service.ExportTraceServiceRequest.FromString(collector.bodies[0]).resource_spans
    assert attributes(batch.resource)["service.name"] == "context-guru"
    private = ("moonshot", "launch-codes", "periwinkle", "Bash", "Done.", *TOKEN.values(), agent.headers["x-api-key"])
    assert [text for text in private if text.encode() in b"".join(collector.bodies)] == []


def test_each_request_that_is_refused_or_fails_has_one_span_that_says_why(product, provider, spans):
    async def overloaded(http, answer):
        return web.json_response({"type": "error"}, status=529)

    async def hang_up(http, answer):
        http.transport.abort()
        return web.Response()

    assert ask(product, traceparent="nonsense").status_code == 401
    for failure, status in ((overloaded, 529), (hang_up, 502)):
        provider.reset()
        provider.handler = failure
        assert ask(product, **TOKEN).status_code == status
    provider.reset()
    provider.override(Pause())
    with product.http.stream("POST", "/anthropic/v1/messages", json=BODY, headers=TOKEN | {"x-api-key": "key"}):
        pass
    assert [(attributes(each)["error.type"], each.status.code) for each in spans(4)] == [
        (why, ERROR) for why in ("auth", "529", "502", "incomplete_reply")
    ]


def test_a_collector_that_hangs_or_fails_holds_up_no_request_and_is_reported_once(product, provider, collector, spans):
    collector.answering.clear()
    collector.status, earlier = 400, len(product.log)
    ask(product, **TOKEN).raise_for_status()
    spans(1)
    assert [ask(product, **TOKEN).status_code for _ in range(3)] == [200] * 3
    collector.answering.set()
    spans(4)
    wait_until(lambda: "does not take spans" in product.log)
    collector.status = 200
    ask(product, **TOKEN)
    wait_until(lambda: "takes spans again" in product.log)
    assert len(product.log[earlier:].splitlines()) == 2


def test_the_variables_alone_load_nothing_and_the_flag_names_the_missing_extra(provider, collector):
    product = Product(upstream=provider.url, env=collector.env | {"OTEL_TRACES_EXPORTER": "otlp", "PYTHONPATH": "."})
    (product.home / "sitecustomize.py").write_text("import sys\nsys.modules['opentelemetry'] = None")
    [line] = product.run("context-guru-proxy", "--trace-requests").stderr.splitlines()
    assert "install 'context-guru[otel]'" in line
    with product:
        assert ask(product).status_code == 200


def test_spans_go_by_grpc_and_under_another_name_where_the_variables_say_so(monkeypatch):
    import grpc
    from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as stubs

    from contextguru.monitoring.spans import tracing

    class Collector(stubs.TraceServiceServicer):
        def Export(self, request, context):
            received.extend(request.resource_spans)
            return service.ExportTraceServiceResponse()

    received, server = [], grpc.server(ThreadPoolExecutor(1))
    stubs.add_TraceServiceServicer_to_server(Collector(), server)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    monkeypatch.setenv("OTEL_SERVICE_NAME", "guru-eu")
    server.start()
    try:
        with tracing() as sink:
            sink(Outcome(ts=1, tenant_id="local", provider="bedrock"))
        [batch] = wait_until(lambda: received)
    finally:
        server.stop(None).wait()
    assert attributes(batch.resource)["service.name"] == "guru-eu"
    assert attributes(batch.scope_spans[0].spans[0])["gen_ai.provider.name"] == "aws.bedrock"
