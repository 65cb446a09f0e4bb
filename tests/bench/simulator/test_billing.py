import pytest

from bench.simulator.ratecard import card
from proxy.clock import VirtualClock
from proxy.usage import Usage
from tests.support.agent import DIALECTS, Agent, bash, prose


@pytest.fixture
def clock(provider):
    clock = VirtualClock()
    provider.reset(clock)
    return clock


def next_usage(agent):
    if agent.calls:
        agent.answer(*["ok"] * len(agent.calls))
    agent.turn()
    return agent.provider.charges[-1].usage


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_turn_reads_the_whole_of_the_one_before(provider, dialect, stream):
    agent = Agent(provider, dialect=dialect, stream=stream)
    first, second, third = (next_usage(agent) for _ in range(3))
    assert (first.cache_read, second.cache_read, third.cache_read) == (0, first.prompt, second.prompt)


@pytest.mark.parametrize(
    ("settings", "lifetime"),
    [
        ({}, 300),
        ({"cache_ttl": "1h"}, 3600),
        ({"cache_ttl": None, "options": {"cache_control": {"type": "ephemeral"}}}, 300),
        ({"dialect": "chat"}, 600),
        ({"dialect": "responses", "model": "gpt-6.3-astra"}, 1800),
    ],
)
def test_an_entry_lasts_its_lifetime_from_the_last_read(provider, clock, settings, lifetime):
    agent = Agent(provider, **settings)
    next_usage(agent)
    for _ in range(2):
        clock.advance(lifetime - 1)
        assert next_usage(agent).cache_read > 1500
    clock.advance(lifetime + 1)
    assert next_usage(agent).cache_read == 0


def test_writes_are_split_by_the_lifetime_of_their_marks(provider):
    system = [{"type": "text", "text": prose(2000), "cache_control": {"type": "ephemeral", "ttl": "1h"}}]
    usage = next_usage(Agent(provider, prompt=prose(500), options={"system": system}))
    assert usage.cache_write_1h == pytest.approx(2000, abs=80)
    assert usage.cache_write - usage.cache_write_1h == pytest.approx(500, abs=10)


def test_an_hour_writes_again_what_was_cached_for_five_minutes(provider):
    agent = Agent(provider)
    next_usage(agent)
    agent.client.cache_ttl = "1h"
    usage = next_usage(agent)
    assert (usage.cache_read, usage.cache_write_1h) == (0, usage.prompt)
    agent.client.cache_ttl = "5m"
    assert next_usage(agent).cache_read == usage.prompt


def test_each_tier_has_its_own_rate():
    usage = Usage(fresh_input=100, cache_read=900, cache_write=1000, cache_write_1h=400, output_tokens=10)
    assert card("claude-opus-5-5").cost(usage) == pytest.approx((100 * 4 + 900 * 0.2 + 600 * 5 + 400 * 8 + 200) / 1e6)
    assert card("claude-haiku-5-5").cost(Usage(200_000)) == pytest.approx(0.1)


def test_openai_charges_for_writes_only_on_its_newer_models(provider):
    assert next_usage(Agent(provider, dialect="responses", model="gpt-5.5")).cache_write == 0
    usage = next_usage(Agent(provider, dialect="responses", model="gpt-6.3-astra"))
    assert usage.cache_write == usage.prompt


@pytest.mark.parametrize(("model", "cached"), [("claude-sonnet-4-5", True), ("claude-opus-4-5-20251101", False)])
def test_a_prefix_under_the_models_minimum_is_not_cached(provider, model, cached):
    assert bool(next_usage(Agent(provider, model=model)).cache_write) == cached


@pytest.mark.parametrize(("parts", "found"), [(["text"] * 25, False), ([], True)])
def test_a_read_looks_back_twenty_positions_and_a_run_of_calls_is_one(provider, parts, found):
    agent = Agent(provider)
    agent.turn([*parts, *(bash() for _ in range(25))])
    first = provider.charges[0].usage
    assert (next_usage(agent).cache_read == first.prompt) == found


@pytest.mark.parametrize(
    ("change", "keeps"),
    [
        ({"tools": []}, "nothing"),
        ({"model": "claude-sonnet-5"}, "nothing"),
        ({"tool_choice": {"type": "any"}}, "system"),
    ],
)
def test_a_changed_setting_invalidates_what_follows_it(provider, change, keeps):
    agent = Agent(provider, prompt=prose(500))
    first = next_usage(agent)
    read = next_usage(agent.fork(options=change)).cache_read
    assert read == (pytest.approx(first.prompt - 500, abs=10) if keeps == "system" else 0)


def test_a_ping_renews_the_cache_and_bills_no_output(provider, clock):
    agent = Agent(provider)
    ping = agent.fork(stream=False, options={"max_tokens": 0})
    first = next_usage(agent)
    clock.advance(290)
    assert ping.post().json()["content"] == []
    assert provider.pings[0].usage == Usage(cache_read=first.prompt)
    clock.advance(290)
    assert next_usage(agent).cache_read == first.prompt
