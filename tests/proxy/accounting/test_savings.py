import pytest

from proxy.accounting.compaction import compaction_limit
from proxy.accounting.past import EarlierUsage
from proxy.usage import Usage
from tests.support.agent import DIALECTS, bash, long_log, prose
from tests.support.offline import PRICES, Rig, begin
from tests.support.provider import BOUND_MODEL
from tests.support.samples import SEARCH_HITS, expand


def test_tokens_removed_once_are_worth_one_write_and_then_reads():
    rig = Rig("safe")
    client = rig.client()
    rig.turn(client)
    rig.answer(client, SEARCH_HITS)
    for _ in range(21):
        rig.turn(client)
        rig.answer(client, "ok")
    removed, rates = rig.outcomes[1].saved_unique, rig.outcomes[1].money.rates
    assert sum(outcome.saved_unique for outcome in rig.outcomes) == removed > 300
    assert sum(outcome.tokens_before - outcome.tokens_after for outcome in rig.outcomes) == 21 * removed
    assert rig.saved == pytest.approx(removed * (rates.cache_write + 20 * rates.cache_read))
    assert rig.claimed == pytest.approx(rig.saved, rel=0.15)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_providers_own_cache_earns_us_nothing(dialect):
    rig = Rig("safe")
    client = rig.client(dialect)
    for turn in range(5):
        rig.turn(client)
        rig.answer(client, prose(200, turn))
    assert rig.provider.usage.cache_read > 0
    assert rig.claimed == 0


def test_a_tool_that_is_never_needed_is_a_loss():
    rig = Rig("codesafe")
    client = rig.client()
    for _ in range(3):
        rig.turn(client)
        rig.answer(client, "ok")
    assert rig.claimed == pytest.approx(-sum(outcome.money.expand_tool_usd for outcome in rig.outcomes))
    assert rig.claimed == pytest.approx(rig.saved, rel=0.25)
    assert rig.claimed < 0


@pytest.mark.parametrize("beside", [False, True])
@pytest.mark.parametrize(
    ("dialect", "model"), [("anthropic", BOUND_MODEL), ("chat", "gpt-5"), ("responses", "gpt-6.3-astra")]
)
def test_a_recovery_is_charged_to_us_and_the_parts_add_up(dialect, model, beside):
    rig = Rig("codesafe")
    client = rig.client(dialect, model=model)
    rig.turn(client)
    call = rig.answer(client, long_log(400))
    ask = expand(rig.turn(client).results[call])
    rig.answer(client, "ok")
    rig.turn(client, *([[ask, bash()]] if beside else [ask, bash()]))
    for _ in range(12):
        rig.answer(client, "ok")
        rig.turn(client)
    assert rig.claimed == pytest.approx(rig.saved, abs=0.01 * rig.direct.bill)
    assert rig.claimed < 0
    for outcome in rig.outcomes:
        money, shares = outcome.money, sum(run.saved_usd for run in outcome.components)
        costs = money.marker_usd + money.expand_tool_usd + money.recovery_usd + money.rewrite_usd
        assert money.baseline_cost_usd - money.cost_usd == pytest.approx(shares - costs)
    assert sum(outcome.money.cost_usd for outcome in rig.outcomes) == pytest.approx(rig.provider.bill)


def test_after_an_expiry_what_was_removed_is_worth_a_write_again():
    rig = Rig("safe")
    client = rig.client()
    rig.turn(client)
    for output in (SEARCH_HITS, "ok"):
        rig.answer(client, output)
        rig.clock.advance(1000)
        rig.turn(client)
    first, again = (outcome.components[-1].saved_usd for outcome in rig.outcomes[1:])
    assert again == pytest.approx(first, rel=0.02)
    assert [outcome.cache_miss_reason for outcome in rig.outcomes] == ["cold_start", "ttl_expiry", "ttl_expiry"]


def test_nothing_is_claimed_past_the_size_at_which_the_client_would_have_compacted():
    rig = Rig("codesafe")
    client = rig.client("chat", model="gpt-4o")
    rig.turn(client)
    for turn in range(4):
        rig.answer(client, long_log(4000, turn))
        outcome = rig.turn(client).outcome
    assert outcome.tokens_before > 150_000
    assert sum(run.saved_usd for run in outcome.components) < 128_000 * outcome.money.rates.input * 0.65


def compacting_at(tokens):
    return {"context_management": {"edits": [{"type": "compact_20260112", "trigger": {"value": tokens}}]}}


@pytest.mark.parametrize(
    ("dialect", "settings", "headers", "previous", "limit"),
    [
        ("anthropic", {}, {}, 0, 167_000),
        ("anthropic", {}, {}, 170_000, 200_000),
        ("anthropic", {}, {"anthropic-beta": "context-1m-2025-08-07"}, 0, 367_000),
        ("anthropic", {}, {"anthropic-beta": "context-1m-2025-08-07"}, 370_000, 1_000_000),
        ("anthropic", {}, {"user-agent": "my-agent"}, 0, 200_000),
        ("anthropic", {"options": compacting_at(60_000)}, {}, 0, 60_000),
        ("responses", {"model": "gpt-5.4"}, {}, 0, 244_800),
        (
            "responses",
            {"options": {"context_management": [{"type": "compaction", "compact_threshold": 9000}]}},
            {},
            0,
            9000,
        ),
    ],
)
def test_each_agent_compacts_at_its_own_size_unless_it_was_seen_not_to(dialect, settings, headers, previous, limit):
    rig = Rig("off")
    client = rig.client(dialect, **settings)
    rig.turn(client)
    rig.answer(client, "ok")
    prepared = begin(rig, client, headers=headers).prepared
    earlier = EarlierUsage(previous=Usage(previous))
    assert compaction_limit(prepared, prepared.shaped, earlier, PRICES.window(client.model), 1000) == limit


def test_a_miss_is_attributed_to_what_changed():
    rig = Rig("off")
    client = rig.client()
    rig.turn(client)
    changes = [lambda: None, lambda: client.tools.pop(), lambda: setattr(client, "system", prose(1500, 1))]
    for change in [*changes, lambda: setattr(client, "model", "claude-sonnet-4-6")]:
        change()
        rig.answer(client, "ok")
        rig.turn(client)
    assert [(outcome.cache_miss_reason, outcome.cache_miss_detail) for outcome in rig.outcomes[1:]] == [
        ("hit", ""),
        ("prefix_change", "tools_changed"),
        ("prefix_change", "system_changed"),
        ("cold_start", ""),
    ]


def test_a_request_says_why_it_was_not_compacted():
    rig = Rig("safe")
    client = rig.client()
    rig.turn(client)
    for output in ("ok", prose(300)):
        rig.answer(client, output)
        rig.turn(client)
    rig.answer(client, prose(300))
    rig.turn(client, "Done.", headers={"x-context-guru-bypass": "true"})
    client.say("Thanks.")
    rig.turn(client)
    rig.answer(client, SEARCH_HITS)
    rig.turn(client)
    reasons = ["no_tool_output", "no_candidate", "found_nothing", "bypassed", "cache_frozen", ""]
    assert [outcome.uncompressed_reason for outcome in rig.outcomes] == reasons


def test_the_default_says_why_it_left_a_bound_thread_whole():
    rig = Rig("conservative")
    client = rig.client(model=BOUND_MODEL)
    rig.turn(client)
    rig.answer(client, SEARCH_HITS)
    rig.turn(client)
    assert [each.uncompressed_reason for each in rig.outcomes] == ["no_tool_output", "bound_thread"]
