"""The model gets an original back, and the client never knows."""

import anthropic
import openai
import pytest

from bench.simulator.replies import Call, Thinking
from proxy.markers import EXPAND_TOOL, GONE
from tests.support.agent import DIALECTS, Agent, bash, long_log
from tests.support.offline import repeats
from tests.support.provider import BOUND_MODEL, Pause, refuse, with_headers
from tests.support.samples import expand

LOG = long_log(400) + " \ud83d"


def offloaded(provider, product, dialect="anthropic", log=LOG, **settings):
    """An agent whose log was cut a turn ago, and the call that asks for it."""
    model = {"model": BOUND_MODEL} if dialect == "anthropic" else {}
    agent = Agent(provider, product.url, dialect, **model | settings)
    agent.turn(bash("./build"))
    call = agent.answer(log)
    ask = expand(agent.turn().results[call])
    agent.answer("ok")
    return agent, ask


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_recovery_is_one_message_to_the_client_and_is_replayed_on_later_turns(product, provider, dialect, stream):
    agent, ask = offloaded(provider, product, dialect, stream=stream)
    turn = agent.turn([Thinking(), "Let me look. ", ask], [Thinking(), "Found it.", own := bash("ls")])
    assert turn.results[ask.id] == LOG
    assert (turn.calls, turn.text.replace("\n", "")) == ([own], "Let me look. Found it.")
    assert EXPAND_TOOL not in turn.response.text
    agent.answer("a.py")
    assert repeats(agent.turn().body, turn.body)
    assert provider.charges[-1].usage.cache_read > provider.charges[-2].usage.prompt - 200


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_recovery_beside_the_clients_own_calls_is_answered_with_them(product, provider, dialect, stream):
    agent, ask = offloaded(provider, product, dialect, stream=stream)
    own = [bash("ls"), bash("pwd")]
    turn = agent.turn(["Both.", own[0], ask, own[1]])
    assert (turn.calls, len(turn.received)) == (own, 1)
    agent.answer("a.py", "/srv")
    assert agent.turn().results.items() >= {ask.id: LOG, own[0].id: "a.py", own[1].id: "/srv"}.items()


def test_an_original_comes_back_after_a_kill_and_so_does_the_hidden_round(product, provider):
    agent, ask = offloaded(provider, product)
    product.restart()
    turn = agent.turn(ask, bash())
    agent.answer("ok")
    assert agent.turn().results[ask.id] == turn.results[ask.id] == LOG


@pytest.mark.parametrize("arguments", [{"id": "0123456789abcdef"}, {"id": 7}, {}])
def test_an_unknown_marker_gets_a_final_answer_and_is_counted(product, provider, arguments):
    def unresolved(stats):
        return stats["expand_unresolved_missing"] + stats["expand_unresolved_malformed"]

    agent, _ = offloaded(provider, product)
    before, ask = unresolved(product.get("/stats")), Call(EXPAND_TOOL, arguments)
    assert agent.turn(ask, "I will run it again.").results[ask.id] == GONE
    product.wait_for("/stats", lambda stats: unresolved(stats) > before)


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_model_that_only_asks_is_stopped_and_the_thread_goes_on(product, provider, dialect, stream):
    agent, ask = offloaded(provider, product, dialect, stream=stream)
    turn = agent.turn(*(Call(EXPAND_TOOL, ask.input) for _ in range(6)))
    assert (len(turn.received), turn.calls) == (4, [])
    assert "stopped after 3 recoveries" in turn.text
    agent.say("Go on.")
    assert repeats(agent.turn().body, turn.body)


def test_text_that_was_asked_back_is_not_cut_when_it_comes_again(product, provider):
    agent, ask = offloaded(provider, product)
    agent.turn(ask, bash("./build"))
    again = agent.answer(LOG)
    assert agent.turn().results[again] == LOG


def test_an_upstream_error_in_a_hidden_round_reaches_the_client_as_that_error(product, provider):
    body = b'{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}'
    for stream, status, ending in ((True, 200, b"event: error\ndata: %s\n\n" % body), (False, 529, body)):
        agent, ask = offloaded(provider, product, stream=stream)
        provider.override(with_headers({}), refuse(529, {}, body))
        response = agent.post(ask)
        assert response.status_code == status
        assert response.content.endswith(ending)


def test_the_anthropic_sdk_reads_a_stream_with_a_hidden_round(either, provider):
    agent, ask = offloaded(provider, either, log=long_log(400))
    provider.queue([Thinking(), "Let me look.", ask], [Thinking(), bash("ls")])
    body = {name: value for name, value in agent.body().items() if name != "stream"}
    with anthropic.Anthropic(base_url=f"{either.url}/anthropic", api_key="sk-simulated").messages.stream(
        **body
    ) as stream:
        message = stream.get_final_message()
    assert [block.type for block in message.content] == ["thinking", "text", "thinking", "tool_use"]
    usage = message.usage
    context = usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens
    assert context == provider.charges[-1].usage.prompt


def test_the_openai_sdk_reads_both_kinds_of_stream_with_a_hidden_round(either, provider):
    client = openai.OpenAI(base_url=f"{either.url}/openai/v1", api_key="sk-simulated")
    agent, ask = offloaded(provider, either, "responses", log=long_log(400))
    provider.queue([Thinking(), "Let me look.", ask], ["Found it.", bash("ls")])
    body = agent.body()
    with client.responses.stream(model=body["model"], input=body["input"], tools=body["tools"], store=False) as stream:
        numbers = [event.sequence_number for event in stream]
        response = stream.get_final_response()
    assert [item.type for item in response.output] == ["reasoning", "message", "message", "function_call"]
    assert numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    assert response.usage.input_tokens == provider.charges[-1].usage.prompt

    agent, ask = offloaded(provider, either, "chat", log=long_log(400))
    provider.queue(["Let me look. ", ask], ["Found it.", bash("ls")])
    body = agent.body()
    tools = [tool | {"function": tool["function"] | {"strict": True}} for tool in body["tools"]]
    usage = {"include_usage": True}
    with client.chat.completions.stream(
        model=body["model"], messages=body["messages"], tools=tools, stream_options=usage
    ) as stream:
        completion = stream.get_final_completion()
    message = completion.choices[0].message
    assert (message.content, [call.function.name for call in message.tool_calls]) == (
        "Let me look. Found it.",
        ["Bash"],
    )
    assert completion.usage.prompt_tokens == provider.charges[-1].usage.prompt


def test_thinking_that_an_interrupted_client_kept_still_follows_its_hidden_round(product, provider):
    agent, ask = offloaded(provider, product)
    first, second = Thinking(), Thinking()
    provider.override(with_headers({}), Pause(b"Found"))
    with agent.open([first, ask], [second, "Found it."]) as response:
        next(chunk for chunk in response.iter_bytes() if b"Found" in chunk)
    product.rows(agent.session, 3)
    kept = [{"type": "thinking", "thinking": each.text, "signature": each.signature} for each in (first, second)]
    agent.messages.append({"role": "assistant", "content": [*kept, {"type": "text", "text": "Fou"}]})
    agent.say("[Request interrupted by user]")
    assert agent.turn().results[ask.id] == LOG
