"""Bills that a reply does not simply state: unasked usage, fees, cancelled streams and background responses."""

import json
import uuid

import pytest
from pytest import approx

from bench.simulator.ratecard import card
from proxy.dialects import sse
from proxy.usage import Usage
from tests.support.agent import DIALECTS, HTTP, Agent, prose
from tests.support.provider import Pause, refuse

EVENTS = {"content-type": "text/event-stream"}


class Caller:
    def __init__(self, product):
        self.product, self.session = product, uuid.uuid4().hex
        self.headers = {"x-context-guru-session": self.session, "authorization": "Bearer sk-simulated"}

    def send(self, method, path, body=None, **headers):
        return HTTP.request(method, f"{self.product.url}/openai/v1/{path}", json=body, headers=self.headers | headers)

    def chat(self, model="gpt-5", headers=None, **options):
        body = {"model": model, "stream": True, "messages": [{"role": "user", "content": self.session}]}
        return self.send("POST", "chat/completions", body | options, **headers or {})

    def rows(self, count=1):
        return self.product.rows(self.session, count)


def answers(document):
    return refuse(200, body=json.dumps(document).encode())


def streams(*responses):
    events = ({"type": f"response.{kind}", "response": response} for kind, response in responses)
    return refuse(200, EVENTS, b"".join(map(sse.encode, events)))


@pytest.mark.parametrize("options", [{}, {"stream_options": {"include_usage": False, "include_obfuscation": False}}])
def test_a_chat_stream_is_billed_though_the_client_asked_for_no_usage(product, provider, options):
    caller = Caller(product)
    seen = [event.json() for event in sse.Splitter().feed(caller.chat(**options).content)][:-1]
    assert provider.last.body["stream_options"] == options.get("stream_options", {}) | {"include_usage": True}
    assert seen[-1]["choices"][0]["finish_reason"] == "stop"
    assert not any(chunk.get("usage") for chunk in seen)
    assert caller.rows()[0]["cost_usd"] == approx(provider.bill)


def test_a_bypassed_chat_stream_is_not_asked_for_usage(product, provider):
    sent = Caller(product).chat(headers={"x-context-guru-bypass": "1"}).request.content
    assert provider.last.raw == sent


def test_a_gateway_that_refuses_the_field_is_asked_only_once(product, provider):
    caller = Caller(product)
    provider.override(refuse(422))
    assert [caller.chat("gpt-5.4").status_code for _ in range(2)] == [200, 200]
    assert ["stream_options" in request.body for request in provider.requests] == [True, False, False]
    assert [row["status"] for row in caller.rows(2)] == [200, 200]


def test_a_request_that_is_wrong_anyway_gets_its_own_error_and_the_next_is_still_billed(product, provider):
    caller = Caller(product)
    provider.override(refuse(400), refuse(400, body=b'{"error":"too long"}'))
    assert caller.chat().json() == {"error": "too long"}
    caller.chat()
    assert caller.rows(2)[1]["cost_usd"] == approx(provider.bill)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_cancelled_stream_is_estimated_from_what_was_relayed(product, provider, dialect):
    agent = Agent(provider, product.url, dialect)
    agent.extra_headers["x-context-guru-session"] = agent.session
    agent.turn()
    agent.answer("ok")
    provider.override(Pause(b"zzz"))
    with agent.open(prose(600) + " zzz") as response:
        next(line for line in response.iter_lines() if "zzz" in line)
    row, charge = product.rows(agent.session, 2)[1], provider.charges[-1]
    assert row["token_accounting"] == "estimated"
    assert row["output_tokens"] == approx(charge.usage.output_tokens, rel=0.3)
    assert row["baseline_cost_usd"] == row["cost_usd"] == approx(charge.usd, rel=0.3)


def response(status, **more):
    return {"id": f"resp_{uuid.uuid4().hex}", "status": status, "output": [], "usage": None} | more


def finished(started):
    search = {"type": "web_search_call", "status": "completed"}
    return started | {"status": "completed", "output": [search], "usage": {"input_tokens": 700, "output_tokens": 90}}


BILL = card("gpt-5").cost(Usage(700, output_tokens=90)) + 0.01
ASK = {"model": "gpt-5", "input": [{"role": "user", "content": "Find the changelog."}]}


def test_a_search_is_in_the_bill_and_in_the_baseline(product, provider):
    caller = Caller(product)
    provider.override(answers(finished(response(""))))
    caller.send("POST", "responses", ASK | {"input": [{"role": "user", "content": caller.session}]})
    (row,) = caller.rows()
    assert (row["cost_usd"], row["baseline_cost_usd"], row["fees_usd"]) == approx((BILL, BILL, 0.01))
    tiers = product.get("/api/stats", session=caller.session)["tier_costs"]
    assert (tiers["fees_usd"], tiers["total_usd"]) == approx((0.01, BILL))


@pytest.mark.parametrize("stream", [False, True])
def test_a_background_response_is_billed_once_when_its_usage_shows(either, provider, stream):
    caller, started = Caller(either), response("queued")
    done = finished(started)
    provider.override(
        streams(("created", started)) if stream else answers(started),
        answers(started | {"status": "in_progress"}),
        streams(("completed", done)) if stream else answers(done),
        answers(done),
    )
    caller.send("POST", "responses", ASK | {"background": True, "stream": stream})
    fetched = [caller.send("GET", f"responses/{started['id']}") for _ in range(3)]
    assert fetched[-1].json() == done
    caller.chat()
    assert [row["cost_usd"] for row in caller.rows(2)] == approx([BILL, provider.bill])


def test_fetching_a_response_that_was_billed_when_it_ended_adds_nothing(product, provider):
    caller, done = Caller(product), finished(response("", background=True))
    provider.override(streams(("completed", done)), answers(done))
    caller.send("POST", "responses", ASK | {"background": True, "stream": True})
    caller.send("GET", f"responses/{done['id']}")
    caller.chat()
    assert [row["cost_usd"] for row in caller.rows(2)] == approx([BILL, provider.bill])
