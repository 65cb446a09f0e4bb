"""The sentence that is added to the agent's request for a summary."""

import copy

import pytest

from proxy.cachemodel.compaction import WINDOW_HEADER
from tests.support.agent import bash
from tests.support.offline import Rig
from tests.support.provider import BOUND_MODEL
from tests.support.samples import SEARCH_HITS

TOLD = {WINDOW_HEADER: "200000"}
ASK = "CRITICAL: Respond with TEXT ONLY. Write a summary."


def asking_for_a_summary(client):
    """As Claude Code does: the words join the last message, and the cache mark stays one message earlier."""
    body = copy.deepcopy(client.body())
    *_, before, last = body["messages"]
    before["content"][-1]["cache_control"] = last["content"][-1].pop("cache_control")
    last["content"].append({"type": "text", "text": ASK})
    asking = copy.deepcopy(client)
    asking.body = lambda: body
    return asking


@pytest.fixture
def rig():
    return Rig("safe")


@pytest.fixture
def client(rig):
    client = rig.client(model=BOUND_MODEL)
    for _ in range(2):
        rig.turn(client, bash("grep -rn total"), headers=TOLD)
        rig.answer(client, SEARCH_HITS)
    return client


def test_it_follows_the_agents_words_and_keeps_the_cache_the_edits_and_a_bound_thread(rig, client):
    asking, before = asking_for_a_summary(client), rig.outcomes[-1].usage.prompt
    step = rig.turn(asking, "A summary.", headers=TOLD, keep=False)

    words = step.messages[-1]["content"][-1]["text"]
    assert words.startswith(ASK)
    assert "word for word" in words
    assert step.outcome.usage.cache_read == before
    assert SEARCH_HITS not in step.results.values()
    assert rig.turn(asking, "A summary.", headers=TOLD).rounds[0].raw == step.rounds[0].raw
    # The summary was given up, and the thread goes on.
    assert b"word for word" not in rig.turn(client, headers=TOLD).rounds[0].raw


@pytest.mark.parametrize("headers", [{}, TOLD | {"x-context-guru-bypass": "true"}])
def test_it_is_not_added_with_no_window_or_on_a_bypass(rig, client, headers):
    step = rig.turn(asking_for_a_summary(client), "A summary.", headers=headers)
    assert step.messages[-1]["content"][-1]["text"] == ASK


def test_it_is_not_added_to_such_words_in_a_turn_that_the_thread_goes_on_from(rig, client):
    rig.turn(client, "Done.", headers=TOLD)
    client.say(ASK)
    assert b"word for word" not in rig.turn(client, "A summary.", headers=TOLD).rounds[0].raw
