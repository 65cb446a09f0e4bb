"""The components that revise history or call a model, between an agent and the simulated provider."""

import re

import pytest
import yaml

from bench.simulator.exchange import encode
from bench.simulator.replies import Call
from proxy.caller import Caller, Upstream
from proxy.clock import VirtualClock
from proxy.config import Config
from proxy.dialects.registry import DIALECTS as WIRE_FORMATS
from proxy.ledger.ledger import Ledger
from proxy.ledger.store import MemoryStore
from proxy.markers import EXPAND_TOOL, MARKER
from proxy.pipeline.editor import Editor
from proxy.pipeline.pipeline import Pipeline
from proxy.pipeline.request import Request
from proxy.pricing import Prices
from tests.support.agent import DIALECTS, Agent, bash, long_log
from tests.support.model_calls import BAD_ANSWERS, CHEAP_MODEL, cheap_model, misbehave
from tests.support.product import Product, wait_until
from tests.support.provider import BOUND_MODEL, FakeProvider

REVISERS = ("sweep", "mask", "failed_run", "agentdiet", "summarize")
ASKERS = ("extract_llm", "agentdiet", "summarize")
CHEAP = {"model": {"source": "config"}, "expected_turns": 300}
COMPONENTS = {
    "sweep": {"keep_recent": 3},
    "extract_llm": CHEAP | {"min_tokens": 1000},
    "agentdiet": CHEAP,
    "summarize": CHEAP | {"trigger": {}, "resummarize_tokens": 100_000},
}
VERDICT = "=== 1 failed in 2s ==="


def sensible(request):
    asked = request.body["system"]
    if "<summary>" in asked:
        return "<summary>Each pytest step failed at the build of the cache index.</summary>"
    return "<keep>1-2</keep>" if "<keep>" in asked else f"<output>{VERDICT}</output>"


def run_log(seed):
    return f"{long_log(120, seed)}\n{VERDICT}"


@pytest.fixture(scope="module")
def cheap_server():
    with FakeProvider() as server:
        yield server


@pytest.fixture
def cheap(cheap_server):
    cheap_server.reset()
    cheap_server.script = sensible
    return cheap_server


@pytest.fixture(scope="module")
def product(provider_server, cheap_server, tmp_path_factory):
    config = tmp_path_factory.mktemp("revisions") / "config.yaml"
    config.write_text(yaml.safe_dump({"components": COMPONENTS}))
    env = {"CHEAP_MODEL": CHEAP_MODEL, "CHEAP_MODEL_BASE": cheap_server.url, "CHEAP_MODEL_KEY": "sk-cheap-0123456789"}
    with Product("--config", config, "--dashboard", upstream=provider_server.url, env=env) as running:
        yield running


def start(provider, product, component, dialect="anthropic", **settings):
    agent = Agent(provider, product.url, dialect, headers={"x-context-guru-pipeline": component}, **settings)
    agent.turn(bash("pytest"))
    return agent


def step(agent, output=None, reply=None):
    agent.answer(output or run_log(len(agent.messages)))
    return agent.turn(reply or bash("pytest"))


def until_marked(agent):
    """Goes on until the provider is sent a marker; returns that turn and the first marker's id."""
    for _ in range(60):
        if found := MARKER.search(str((turn := step(agent)).messages)):
            return turn, found[1]
    pytest.fail("nothing was ever put behind a marker")


def without_cache_marks(messages):
    text = re.sub(r',?"cache_control":\{[^}]*\}', "", encode(messages).decode())
    return re.sub(r'\[\{"type":"text","text":("(?:[^"\\]|\\.)*")\}\]', r"\1", text)


def stored_calls(product, agent):
    rows = product.get("/api/requests", session=agent.session, limit=200)["requests"]
    return [call for row in rows for call in product.get(f"/api/requests/{row['id']}")["request"]["extractions"]]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("component", [*REVISERS, "extract_llm"])
def test_an_edit_is_replayed_after_its_component_is_gone_and_its_marker_is_redeemed(
    provider, cheap, product, component, dialect
):
    agent = start(provider, product, component, dialect)
    first_output = run_log(len(agent.messages))
    marked, marker = until_marked(agent)
    agent.extra_headers = {"x-context-guru-bypass": "true"}
    assert without_cache_marks(step(agent).messages).startswith(without_cache_marks(marked.messages)[:-1])

    agent.answer("ok")
    asked, answered = agent.turn(Call(EXPAND_TOOL, {"id": marker}), bash()).received
    recovered = str(answered.body).replace(str(asked.body)[:-1], "")
    originals = [run_log(seed) for seed in range(len(agent.messages))] if component == "agentdiet" else [first_output]
    assert any(repr(text)[1:-1] in recovered and repr(text)[1:-1] not in str(asked.body) for text in originals)
    assert not provider.rejections


def test_the_text_of_an_old_write_is_swept_and_can_be_asked_back(provider, product):
    agent, content = start(provider, product, "sweep"), long_log(300, "file")
    step(agent, "ok", Call("Write", {"file_path": "notes.txt", "content": content}))
    step(agent, "written")
    turn, marker = until_marked(agent)
    assert "notes.txt" in str(turn.messages)
    assert content.split("\n")[-1] not in str(turn.messages)
    agent.answer("ok")
    assert content in agent.turn(Call(EXPAND_TOOL, {"id": marker}), bash()).results.values()


def test_a_bound_thread_is_never_revised_and_pays_for_no_call(provider, cheap, product):
    agent = start(provider, product, ",".join(REVISERS), model=BOUND_MODEL, cache_ttl=None)
    assert not any(MARKER.search(str(step(agent).messages)) for _ in range(8))
    assert not cheap.requests


def test_a_bound_thread_takes_a_models_trim_before_the_first_send(provider, cheap, product):
    agent = start(provider, product, "extract_llm", model=BOUND_MODEL)
    assert [len(MARKER.findall(str(step(agent).messages))) for _ in range(3)] == [1, 2, 3]
    assert len(cheap.requests) == 3


@pytest.mark.parametrize("component", ASKERS)
def test_each_call_is_stored_at_the_cost_that_was_billed(provider, cheap, product, component):
    agent = start(provider, product, component)
    until_marked(agent)
    wait_until(lambda: len(stored_calls(product, agent)) == len(cheap.charges))
    calls = stored_calls(product, agent)
    assert {(call["component"], call["model"], call["accepted"]) for call in calls} == {(component, CHEAP_MODEL, True)}
    assert sum(call["cost_usd"] for call in calls) == pytest.approx(cheap.bill)


@pytest.mark.parametrize("rejection", [rejection for rejection in BAD_ANSWERS if rejection != "timeout"])
def test_after_a_bad_answer_the_output_goes_on_whole_and_the_call_is_stored(provider, cheap, product, rejection):
    agent = start(provider, product, "extract_llm")
    misbehave(cheap, rejection)
    assert list(step(agent, run_log(0)).results.values()) == [run_log(0)]
    [call] = wait_until(lambda: stored_calls(product, agent))
    assert (call["rejection"], call["cost_usd"]) == (rejection, pytest.approx(cheap.bill))


@pytest.mark.parametrize("component", REVISERS)
def test_what_a_warm_cache_refuses_is_taken_at_once_on_a_cold_one(provider, cheap, component):
    clock, store, model = VirtualClock(), MemoryStore(), cheap_model(cheap)
    editor = Editor(prices=Prices(), store=store, pick_model=lambda *asked: model)
    pipeline = Pipeline(ledger=Ledger(store), editor=editor, clock=clock)
    options = COMPONENTS.get(component, {}) | {"rent_multiple": 1000}
    options |= {"wait_seconds": 60} if component == "summarize" else {}
    caller = Caller(
        config=Config(pipeline=(component,), components={component: options}), upstream=Upstream(base_url="")
    )
    agent = Agent(provider)

    def prepare():
        body, dialect = encode(agent.body()), WIRE_FORMATS["anthropic"]
        prepared = pipeline.prepare(Request(caller=caller, dialect=dialect, body=body, headers=agent.headers))
        agent.turn(bash("pytest"))
        agent.answer(run_log(len(agent.messages)))
        return prepared

    warm = [prepare() for _ in range(8)][-1]
    assert (next(run.gates for run in warm.runs if run.component == component), cheap.requests) == (
        {"cached_prefix": 1},
        [],
    )
    clock.advance(400)
    cold = prepare()
    assert MARKER.search(cold.body.decode())
    assert [call.cold for call in cold.model_calls] == [True] * len(cheap.requests)


def test_a_call_made_for_compact_is_paid_for_too(provider, cheap, product):
    agent = Agent(provider)
    agent.turn(bash("pytest"))
    agent.answer(run_log(0))
    headers = agent.headers | {"x-context-guru-pipeline": "extract_llm"}
    assert MARKER.search(product.http.post("/compact?provider=anthropic", json=agent.body(), headers=headers).text)
    [call] = wait_until(lambda: stored_calls(product, agent))
    assert call["cost_usd"] == pytest.approx(cheap.bill)


def test_stats_count_each_call_its_cost_and_how_it_failed(provider, cheap, product):
    agent = start(provider, product, "extract_llm")
    # Requests are accounted in order, so those of other tests are all in by now.
    product.wait_for("/api/requests", lambda page: page["requests"], session=agent.session)
    before = product.get("/stats")
    cheap.override(BAD_ANSWERS["reply_truncated"], BAD_ANSWERS["error:529"])
    for _ in range(3):
        step(agent)
    after = product.wait_for("/stats", lambda stats: stats["llm_calls"] == before["llm_calls"] + 3)
    counted = {name: after[name] - before[name] for name in ("llm_truncated", "llm_errors", "llm_input_tokens")}
    assert counted == {"llm_truncated": 1, "llm_errors": 1, "llm_input_tokens": cheap.usage.prompt}
    spent = after["extract"]["extraction_cost_usd"] - before["extract"]["extraction_cost_usd"]
    assert spent == pytest.approx(cheap.bill)
