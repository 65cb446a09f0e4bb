"""What a provider does besides answering: advisors, fallbacks, tool loops, compaction and clearing."""

import json

import pytest
from pytest import approx

from bench.simulator.exchange import encode
from bench.simulator.ratecard import card
from bench.simulator.replies import Native
from dashboard.capture.rows import request_row
from proxy.usage import Usage
from tests.support.agent import bash, long_log, prose
from tests.support.offline import Rig, answer, begin
from tests.support.provider import PLAIN_MODEL

OTHER_MODEL = "claude-opus-4-8"
STEP, STEP_USAGE = {"input_tokens": 5000, "output_tokens": 700}, Usage(5000, output_tokens=700)


def offloaded(**settings):
    rig = Rig("codesafe")
    client = rig.client(stream=False, **settings)
    rig.turn(client, bash("./build"))
    rig.answer(client, long_log(400))
    return rig, client


def outcome_with(change):
    """`change` takes the usage of an ordinary reply, and returns the members that differ from that reply's."""
    rig, client = offloaded()
    exchange = begin(rig, client)
    document = json.loads(answer(rig, client, exchange, "Done."))
    exchange.take_whole(encode(document | change(document["usage"])))
    return rig.accountant.outcome(exchange.completed())


def with_steps(*before, own=None, after=(), **totals):
    return outcome_with(
        lambda usage: {
            "usage": usage | totals | {"iterations": [*before, usage | (own or {"type": "message"}), *after]}
        }
    )


def saved(outcome):
    return outcome.money.baseline_cost_usd - outcome.money.cost_usd


@pytest.fixture(scope="module")
def plain():
    return with_steps()


def test_an_advisor_is_billed_at_its_own_rates_and_changes_no_saving(plain):
    outcome = with_steps(after=[STEP | {"type": "advisor_message", "model": OTHER_MODEL}])
    assert outcome.money.cost_usd == approx(plain.money.cost_usd + card(OTHER_MODEL).cost(STEP_USAGE), rel=0.01)
    assert saved(outcome) == approx(saved(plain), rel=0.01)
    row = request_row(outcome)
    assert row.fresh_usd + row.cache_read_usd + row.cache_write_usd + row.output_usd == approx(row.cost_usd)


def test_an_advisor_with_no_price_leaves_the_cost_partial(plain):
    outcome = with_steps(after=[STEP | {"type": "advisor_message", "model": "claude-unlisted"}])
    assert (outcome.token_accounting, outcome.money.cost_usd) == ("partial", approx(plain.money.cost_usd, rel=0.01))


def test_a_fallback_and_the_model_that_declined_are_each_billed_at_their_own_rates(plain):
    declined = STEP | {"type": "message", "model": PLAIN_MODEL}
    outcome = with_steps(declined, own={"type": "fallback_message", "model": OTHER_MODEL})
    cost = card(PLAIN_MODEL).cost(STEP_USAGE) + card(OTHER_MODEL).cost(plain.usage)
    assert (outcome.model, outcome.money.cost_usd) == (OTHER_MODEL, approx(cost, rel=0.01))
    assert outcome.money.recovery_usd == approx(0)


def test_the_steps_of_a_tool_loop_are_billed_once_and_not_taken_for_one_large_prompt(plain):
    reread = {"type": "message", "cache_read_input_tokens": 90_000}
    outcome = with_steps(after=[reread, reread], cache_read_input_tokens=plain.usage.cache_read + 180_000)
    assert outcome.usage.cache_read == plain.usage.cache_read + 180_000
    assert saved(outcome) == approx(saved(plain), rel=0.01)


def test_the_providers_compaction_is_billed_and_nothing_is_claimed_on_it(plain):
    outcome = with_steps(STEP | {"type": "compaction"})
    assert outcome.money.cost_usd == approx(plain.money.cost_usd + card(PLAIN_MODEL).cost(STEP_USAGE), rel=0.01)
    assert saved(outcome) <= 0 < saved(plain)


def test_nothing_is_claimed_for_a_result_that_the_provider_cleared():
    edits = [{"type": "clear_tool_uses_20250919", "cleared_tool_uses": 1, "cleared_input_tokens": 2000}]
    assert saved(outcome_with(lambda usage: {"context_management": {"applied_edits": edits}})) <= 0


def test_what_came_before_the_providers_summary_is_neither_claimed_nor_pointed_to():
    rig = Rig("off", pipeline=["dedup"])
    client, output = rig.client(stream=False), prose(500)
    for reply in (bash(), bash(), [Native({"type": "compaction", "content": "So far so good."}), bash()]):
        before = rig.turn(client, reply)
        call = rig.answer(client, output)
    after = rig.turn(client)
    assert saved(after.outcome) <= 0 < saved(before.outcome)
    assert after.results[call] == output
