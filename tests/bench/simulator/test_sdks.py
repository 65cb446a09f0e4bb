"""The official SDKs accept what the simulated provider sends."""

import anthropic
import openai
import pytest

from bench.simulator.replies import Call, Thinking

REPLY = [Thinking("Where is it?", "sig"), "Looking for the café 🎉 now.", Call("Bash", {"command": "ls -la"}, "c1")]
ASK = [{"role": "user", "content": "hello"}]


@pytest.fixture
def claude(provider):
    provider.queue(REPLY)
    with anthropic.Anthropic(base_url=provider.url, api_key="k", max_retries=0) as client:
        yield client


@pytest.fixture
def gpt(provider):
    provider.queue(REPLY)
    with openai.OpenAI(base_url=f"{provider.url}/v1", api_key="k", max_retries=0) as client:
        yield client


@pytest.mark.parametrize("streamed", [False, True])
def test_anthropic_reads_a_message(claude, provider, streamed):
    request = {"model": "claude-opus-5-5", "max_tokens": 100, "messages": ASK}
    if streamed:
        with claude.messages.stream(**request) as stream:
            message = stream.get_final_message()
    else:
        message = claude.messages.create(**request)
    thinking, text, call = message.content
    assert (thinking.signature, text.text, call.input) == ("sig", REPLY[1], {"command": "ls -la"})
    assert message.stop_reason == "tool_use"
    billed = provider.usage
    assert (message.usage.input_tokens, message.usage.output_tokens) == (billed.prompt, billed.output_tokens)


@pytest.mark.parametrize("streamed", [False, True])
def test_openai_reads_a_chat_completion(gpt, provider, streamed):
    if streamed:
        with gpt.chat.completions.stream(model="gpt-5", messages=ASK, stream_options={"include_usage": True}) as stream:
            completion = stream.get_final_completion()
    else:
        completion = gpt.chat.completions.create(model="gpt-5", messages=ASK)
    message = completion.choices[0].message
    assert (message.content, message.tool_calls[0].function.arguments) == (REPLY[1], '{"command": "ls -la"}')
    assert completion.usage.prompt_tokens == provider.usage.prompt


def test_a_chat_stream_has_no_usage_unless_it_is_asked_for(gpt):
    assert not any(chunk.usage for chunk in gpt.chat.completions.create(model="gpt-5", messages=ASK, stream=True))


@pytest.mark.parametrize("streamed", [False, True])
def test_openai_reads_a_response(gpt, provider, streamed):
    if streamed:
        with gpt.responses.stream(model="gpt-5", input="hello") as stream:
            response = stream.get_final_response()
    else:
        response = gpt.responses.create(model="gpt-5", input=ASK)
    assert [item.type for item in response.output] == ["reasoning", "message", "function_call"]
    assert response.output_text == REPLY[1]
    assert response.usage.input_tokens == provider.usage.prompt


def test_counting_tokens_and_listing_models_are_free(claude, gpt, provider):
    assert claude.messages.count_tokens(model="claude-opus-5-5", messages=ASK).input_tokens > 0
    assert "claude-opus-5-5" in [model.id for model in claude.models.list()]
    assert "gpt-5" in [model.id for model in gpt.models.list()]
    assert provider.bill == 0


def test_a_rejection_is_an_error_that_each_sdk_knows(claude, gpt):
    with pytest.raises(anthropic.BadRequestError, match="at least one"):
        claude.messages.create(model="claude-opus-5-5", max_tokens=5, messages=[])
    with pytest.raises(openai.BadRequestError, match="at least one"):
        gpt.chat.completions.create(model="gpt-5", messages=[])
