import pytest

from tests.support.agent import DIALECTS, HTTP, Agent
from tests.support.provider import BOUND_MODEL


def refusal(agent):
    response = agent.post()
    assert response.status_code == 400
    return response.json()["error"]["message"]


def marked(*ttls):
    return [{"type": "text", "text": "x", "cache_control": {"type": "ephemeral", "ttl": ttl}} for ttl in ttls]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_call_needs_its_result_and_a_result_its_call(provider, dialect):
    agent = Agent(provider, dialect=dialect)
    agent.turn()
    unanswered = agent.fork()
    unanswered.say("Never mind.")
    assert agent.calls[0].id in refusal(unanswered)
    call = agent.answer("ok")
    del agent.messages[1]
    assert call in refusal(agent)
    assert len(provider.charges) == 1


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"options": {"system": marked("5m", "5m", "5m", "5m")}}, "maximum of 4"),
        ({"options": {"system": marked("5m", "5m", "5m"), "cache_control": {"type": "ephemeral"}}}, "maximum of 4"),
        ({"options": {"system": marked("5m")}, "cache_ttl": "1h"}, "must not come after"),
        ({"options": {"max_tokens": 0}}, "with stream"),
        ({"options": {"max_tokens": 0, "thinking": {"type": "enabled"}}, "stream": False}, "with thinking"),
        ({"options": {"max_tokens": 0, "tool_choice": {"type": "any"}}, "stream": False}, "forced tool_choice"),
        ({"options": {"messages": [{"role": "user", "content": [7]}]}}, "schema"),
    ],
)
def test_a_request_that_breaks_a_rule_is_refused(provider, settings, reason):
    assert reason in refusal(Agent(provider, **settings))


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff"])
def test_a_body_that_is_no_json_object_is_refused(provider, body):
    assert HTTP.post(f"{provider.url}/v1/messages", content=body).status_code == 400


@pytest.fixture
def bound(provider):
    agent = Agent(provider, model=BOUND_MODEL)
    for _ in range(3):
        agent.turn()
        agent.answer("ok")
    return agent


def test_a_bound_model_refuses_a_changed_history_or_tool_list(bound):
    assert "bound to a different conversation" in refusal(bound.fork(tools=[]))
    bound.messages[2]["content"][0]["content"] = "changed"
    assert "bound to a different conversation" in refusal(bound)
    assert bound.fork(model="claude-sonnet-4-5").post().status_code == 200


def test_a_deferred_tool_and_a_cache_lifetime_are_no_change_to_a_bound_model(bound):
    tools = [*bound.client.tools, {"name": "later", "input_schema": {}, "defer_loading": True}]
    assert bound.fork(tools=tools, cache_ttl="1h").post().status_code == 200


@pytest.mark.parametrize(("dropped", "status"), [([1], 200), ([5], 200), ([1, 3, 5], 200), ([3], 400)])
def test_thinking_may_be_left_out_at_either_end_but_not_in_the_middle(bound, dropped, status):
    for index in dropped:
        del bound.messages[index]["content"][0]
    assert bound.post().status_code == status
