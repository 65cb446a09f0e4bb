import pytest

from proxy.cachemodel.binding import binds_thinking
from proxy.clock import VirtualClock
from proxy.markers import MARKER
from tests.support.agent import DIALECTS, prose
from tests.support.offline import Rig
from tests.support.provider import BOUND_MODEL, PLAIN_MODEL


def play(rig, client, turns, start=0):
    steps = []
    for turn in range(start, start + turns):
        steps.append(rig.turn(client))
        rig.answer(client, prose(400, turn))
    return steps


def swept(step):
    return any(run.component == "sweep" and run.mutated for run in step.outcome.components)


def sweeping():
    return Rig("off", pipeline=["sweep"])


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("ttl", ["5m", "1h"])
def test_a_warm_thread_is_swept_seldom_and_the_claim_is_the_true_saving(dialect, ttl):
    rig = sweeping()
    steps = play(rig, rig.client(dialect, cache_ttl=ttl), 100)
    assert 1 <= sum(map(swept, steps)) <= 6
    assert steps[15].gates("sweep") == {"cached_prefix": 1}
    assert rig.saved > 0.15 * rig.direct.bill
    assert rig.claimed == pytest.approx(rig.saved, abs=0.005 * rig.direct.bill)


def test_a_later_sweep_reads_what_an_earlier_one_left():
    rig = sweeping()
    first, second, *_ = filter(swept, play(rig, rig.client(), 100))
    assert second.outcome.usage.cache_read > first.outcome.usage.cache_read + 500
    assert second.outcome.money.rewrite_usd > 0
    assert second.outcome.cache_miss_detail == "revision"


def test_a_cache_that_is_surely_cold_is_swept_at_once_and_at_no_cost():
    rig = sweeping()
    client = rig.client()
    play(rig, client, 14)
    rig.clock.advance(330)
    assert not swept(*play(rig, client, 1, 14))
    rig.clock.advance(361)
    (step,) = play(rig, client, 1, 15)
    assert swept(step)
    assert (step.outcome.money.rewrite_usd, step.outcome.cache_miss_reason) == (0, "ttl_expiry")


def test_a_thread_that_a_retry_kept_warm_is_not_cold():
    rig = sweeping()
    client = rig.client()
    play(rig, client, 14)
    rig.turn(client, keep=False)
    rig.clock.advance(250)
    play(rig, client, 1, 14)
    rig.restart()
    rig.clock.advance(250)
    assert not swept(*play(rig, client, 1, 15))


def test_a_thread_is_bound_while_it_holds_signed_thinking():
    rig = sweeping()
    client = rig.client(model=BOUND_MODEL)
    play(rig, client, 14)
    for client.model in (BOUND_MODEL, PLAIN_MODEL):
        rig.clock.advance(9000)
        (step,) = play(rig, client, 1, 14)
        assert step.gates("sweep") == {"bound_thread": 1}
    for message in client.messages[1::2]:
        message["content"] = [block for block in message["content"] if block["type"] != "thinking"]
    rig.clock.advance(9000)
    assert swept(rig.turn(client))


@pytest.mark.parametrize(("hours", "cold"), [(1, False), (25, True)])
def test_openais_cache_lifetime_is_only_a_minimum(hours, cold):
    rig = sweeping()
    client = rig.client("responses", model="gpt-6.3-astra")
    play(rig, client, 14)
    rig.clock.advance(hours * 3600)
    assert swept(rig.turn(client)) is cold


def test_a_sweep_is_not_charged_for_a_cache_that_openai_had_dropped():
    rig = sweeping()
    client, steps = rig.client("responses", model="gpt-6.3-astra"), []
    while not any(map(swept, steps)):
        rig.clock.advance(3600)
        steps += play(rig, client, 1, len(steps))
    assert steps[-1].outcome.money.rewrite_usd == 0
    assert rig.claimed == pytest.approx(rig.saved, abs=0.005 * rig.direct.bill)


@pytest.mark.parametrize("asks", ["in words", "by parameter"])
def test_a_side_request_never_sweeps(asks):
    rig = sweeping()
    client = rig.client()
    play(rig, client, 14)
    rig.clock.advance(9000)
    if asks == "in words":
        client.say("CRITICAL: Respond with TEXT ONLY. Summarise the work.")
    else:
        client.options = {"compaction": {"type": "summarize"}}
    step = rig.turn(client, "A summary.")
    assert step.gates("sweep") == {"side_request": 1}
    assert not MARKER.search(str(step.messages))


@pytest.mark.parametrize(
    ("model", "bound"),
    [
        ("claude-opus-5-5", True),
        ("anthropic/claude-opus-5-6[1m]", True),
        ("us.anthropic.claude-sonnet-5-5-20261001-v1:0", True),
        ("claude-fable-5-1", True),
        ("claude-opus-7", True),
        ("claude-sonata-1", True),
        ("claude-next", True),
        ("claude-fable-5", False),
        ("claude-opus-5", False),
        ("claude-opus-5-20260801", False),
        ("claude-sonnet-4-5-20250929", False),
        ("claude-3-5-haiku-20241022", False),
        ("gpt-6.3-astra", False),
    ],
)
def test_the_newest_and_unknown_claude_models_bind_their_thinking(model, bound):
    assert binds_thinking(model) is bound


@pytest.mark.parametrize("seconds", [-86_400, 86_400])
def test_a_clock_that_is_set_does_not_make_a_warm_cache_look_cold(seconds):
    rig = sweeping()
    rig.provider.clock = VirtualClock()
    client = rig.client()
    play(rig, client, 14)
    rig.clock.jump(seconds)
    assert {step.outcome.cache_miss_reason for step in play(rig, client, 2, 14)} == {"hit"}


@pytest.mark.parametrize("change", ["attribution block", "deferred tool"])
def test_a_rewrite_is_charged_to_us_despite_a_change_that_the_cache_ignores(change):
    rig = sweeping()
    client = rig.client()
    headers, steps = client.headers(), []
    while not any(map(swept, steps)):
        if change == "deferred tool":
            client.tools.append(client.declare(f"late{len(steps)}", "Found.", {}) | {"defer_loading": True})
        else:
            client.session = f"{len(steps):05}"
        steps.append(rig.turn(client, headers=headers))
        rig.answer(client, prose(400, len(steps)))
    assert steps[-2].outcome.cache_miss_reason == "hit"
    assert steps[-1].outcome.money.rewrite_usd > 0
    assert steps[-1].outcome.cache_miss_detail == "revision"


def test_a_prompt_that_is_interrupted_after_a_cold_sweep_and_sent_again_is_swept_alike():
    rig = sweeping()
    client = rig.client()
    play(rig, client, 14)
    rig.clock.advance(400)
    interrupted = rig.turn(client, keep=False)
    rig.clock.advance(5)
    client.messages[-1]["content"].append({"type": "text", "text": "[Request interrupted by user]"})
    again = rig.turn(client)
    assert swept(interrupted)
    assert again.results == interrupted.results
    assert again.outcome.usage.cache_write < 50
