from concurrent.futures import ThreadPoolExecutor

import pytest

from contextguru.options import from_environment
from proxy.cheap_model import CheapModelOptions
from proxy.errors import BadOption
from tests.support.model_calls import CHEAP_MODEL, KEY, cheap_model, incoming, models, trickle, truncated
from tests.support.product import free_port
from tests.support.provider import Pause, refuse, with_headers

each_dialect = pytest.mark.parametrize("dialect", ["anthropic", "chat", "responses"])


def ask(model, component="extract_llm", timeout=60, prompt="Say hello"):
    return model.ask(component=component, system="Be brief", prompt=prompt, max_tokens=100, timeout=timeout)


def cheap(provider, name=None, allowed=True, **options):
    options = {"cheap_model": CHEAP_MODEL, "cheap_model_base": provider.url} | options
    return models(**options).pick("config", name, incoming=incoming(provider), may_use_cheap_model=allowed)


@each_dialect
def test_a_call_costs_what_the_provider_billed(provider, dialect):
    provider.queue("hello")
    answer = ask(cheap_model(provider, dialect), prompt="word " * 3000)
    assert (answer.text, answer.truncated, answer.call.rejection) == ("hello", False, "")
    assert answer.call.usage == provider.usage
    assert answer.call.cost_usd == pytest.approx(provider.bill)
    assert provider.last.credential == KEY


@each_dialect
def test_a_reply_cut_at_the_output_cap_is_marked_and_still_costs(provider, dialect):
    provider.override(truncated)
    answer = ask(cheap_model(provider, dialect))
    assert answer.truncated
    assert answer.call.cost_usd == pytest.approx(provider.bill)


def test_another_model_on_the_callers_endpoint_is_priced_at_its_own_rate(provider):
    answer = ask(cheap_model(provider, model="claude-opus-4-5", name=CHEAP_MODEL))
    assert provider.last.body["model"] == answer.call.model == CHEAP_MODEL
    assert answer.call.cost_usd == pytest.approx(provider.bill)


def test_a_trickling_reply_ends_at_the_deadline_with_an_unknown_cost(provider):
    provider.override(trickle)
    call = ask(cheap_model(provider), timeout=0.7).call
    assert (call.rejection, call.cost_usd) == ("timeout", None)


def test_the_servers_deadline_holds_for_its_component_however_long_that_would_wait(provider):
    model = cheap_model(provider, context_guru_summarize_timeout="700ms")
    provider.override(trickle)
    assert ask(model, "summarize", timeout=600).call.rejection == "timeout"


@each_dialect
@pytest.mark.parametrize("body", [b"<html>", b"[]", b"{}", b'{"content":7,"choices":[7],"output":[7]}', b"[" * 9999])
def test_what_is_no_reply_is_an_error_and_never_raises(provider, dialect, body):
    provider.override(refuse(200, body=body))
    assert ask(cheap_model(provider, dialect)).call.rejection == "error:unreadable"


def test_an_error_that_quotes_the_key_reaches_no_record_or_log(provider, caplog):
    caplog.set_level("INFO")
    provider.override(refuse(401, body=f"bad key {KEY}".encode()))
    model = cheap_model(provider)
    answer = ask(model)
    assert (answer.call.rejection, answer.call.cost_usd) == ("error:401", 0.0)
    assert KEY not in f"{answer} {model} {caplog.text}"


def test_an_endpoint_that_is_down_costs_nothing(provider):
    call = ask(cheap(provider, cheap_model_base=f"http://127.0.0.1:{free_port()}")).call
    assert (call.rejection, call.cost_usd) == ("error:unreachable", 0.0)


def test_one_callers_cookie_never_goes_out_with_the_next_call(provider):
    provider.override(with_headers({"set-cookie": "account=a"}))
    ask(cheap_model(provider))
    ask(cheap_model(provider))
    assert "cookie" not in provider.last.headers


def test_headers_about_the_agents_own_body_are_left_out_and_a_gateways_are_kept(provider):
    headers = {"Content-Encoding": "zstd", "content-length": "9", "anthropic-beta": "context-1m", "x-team": "a"}
    assert not ask(cheap_model(provider, headers=headers), prompt="half an emoji \ud83d").call.rejection
    assert provider.last.headers.keys() & {"content-encoding", "anthropic-beta", "x-team"} == {"x-team"}


def test_a_subscription_login_is_never_used(provider):
    assert cheap_model(provider, headers={"authorization": "Bearer sk-ant-oat01-abc"}) is None
    assert cheap_model(provider, "responses", headers={"chatgpt-account-id": "1"}) is None


def test_a_claude_model_is_not_asked_of_an_openai_endpoint(provider):
    assert cheap_model(provider, "chat", name=CHEAP_MODEL) is None


@pytest.mark.parametrize(
    ("options", "path", "header"),
    [
        ({}, "/v1/messages", "x-api-key"),
        ({"cheap_model_auth": "bearer"}, "/v1/messages", "authorization"),
        ({"cheap_model_provider": "openai", "cheap_model": "gpt-5"}, "/v1/chat/completions", "authorization"),
    ],
)
def test_the_cheap_model_gets_its_own_key_and_never_the_callers(provider, options, path, header):
    assert not ask(cheap(provider, cheap_model_key="sk-cheap", **options)).call.rejection
    assert provider.last.path == path
    assert "sk-cheap" in provider.last.headers[header]
    assert KEY not in str(dict(provider.last.headers))


def test_there_is_no_cheap_model_unless_it_is_set_and_allowed(provider):
    assert cheap(provider, cheap_model=None) is None
    assert cheap(provider, allowed=False) is None


def test_an_unlisted_cheap_model_has_no_price_until_it_is_given_one(provider):
    assert ask(cheap(provider, cheap_model="house-8b")).call.cost_usd is None
    priced = {"cheap_model": "house-8b", "cheap_model_price_in": 2, "cheap_model_price_out": 10}
    call = ask(cheap(provider, **priced)).call
    assert call.cost_usd == pytest.approx((call.usage.prompt * 2 + call.usage.output_tokens * 10) / 1e6)
    assert cheap(provider, "house-70b", **priced).rates is None


def test_a_call_beyond_the_cap_waits_its_turn_within_its_deadline(provider):
    model, pause = cheap(provider, cheap_model_concurrent=1), Pause(after=b"{")
    provider.override(pause)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(ask, model)
        assert pause.paused.wait(60)
        waiting = ask(model, timeout=0.05).call
        pause.resume()
    assert (waiting.rejection, waiting.cost_usd, len(provider.requests)) == ("timeout", 0.0, 1)
    assert not first.result().call.rejection
    assert not ask(model).call.rejection


@pytest.mark.parametrize(
    ("environ", "named"),
    [
        ({"CHEAP_MODEL": CHEAP_MODEL, "ANTHROPIC_API_KEY": KEY}, "CHEAP_MODEL_KEY"),
        ({"CHEAP_MODEL_PRICE_IN": "1"}, "CHEAP_MODEL_PRICE_OUT"),
        ({"CHEAP_MODEL_PRICE_IN": "-1", "CHEAP_MODEL_PRICE_OUT": "1"}, "CHEAP_MODEL_PRICE_IN"),
        ({"CONTEXT_GURU_LLM_TIMEOUT": "0"}, "CONTEXT_GURU_LLM_TIMEOUT"),
        ({"CONTEXT_GURU_SUMMARIZE_TIMEOUT": "2h"}, "CONTEXT_GURU_SUMMARIZE_TIMEOUT"),
    ],
)
def test_a_bad_option_is_refused_by_name(environ, named):
    with pytest.raises(BadOption, match=named):
        from_environment(CheapModelOptions, environ)
