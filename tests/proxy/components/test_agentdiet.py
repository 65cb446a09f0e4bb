import pytest

from proxy.components.agentdiet import AgentDiet
from proxy.components.base import Declined
from tests.support.history import MARKER, History, log, written
from tests.support.model_calls import BAD_ANSWERS, cheap_model, misbehave


@pytest.fixture
def thread(provider):
    return (
        History(cheap_model=cheap_model(provider))
        .step("first")
        .step("second")
        .step(log(200))
        .step("fourth")
        .step("fifth")
    )


def test_a_result_two_steps_back_is_shortened_in_the_light_of_the_steps_around_it(provider, thread):
    provider.queue("<output>step 200 finished</output>")
    note = f"[shortened by a model; the source is intact, context_guru_expand returns it all: {MARKER}]"
    assert written(AgentDiet(), thread) == {6: f"step 200 finished\n{note}"}
    prompt = provider.last.body["messages"][0]["content"]
    assert [word for word in ("first", "second", "fourth", "fifth") if word not in prompt] == ["first"]
    assert [(call.accepted, call.cost_usd) for call in thread.booked] == [(True, pytest.approx(provider.bill))]


def test_proposing_calls_no_model_and_offers_the_newest_few(provider, thread):
    proposals = AgentDiet(llm_max_per_request=2).propose(thread.steps(5, log(200)))
    assert [proposal.target.place.message for proposal in proposals] == [14, 16]
    assert not provider.requests


@pytest.mark.parametrize("rejection", BAD_ANSWERS)
def test_a_bad_answer_is_booked_and_not_paid_for_twice(provider, thread, rejection):
    diet = AgentDiet(**misbehave(provider, rejection))
    assert diet.propose(thread)[0].write(MARKER) == Declined(rejection)
    assert [call.rejection for call in thread.booked] == [rejection]
    assert diet.propose(thread) == Declined("already_tried")


def test_a_small_saving_is_not_worth_a_change(provider, thread):
    provider.queue(log(190))
    assert AgentDiet().propose(thread)[0].write(MARKER) == Declined("acceptance_check:too_little_saved")


@pytest.mark.parametrize(
    ("options", "gate"),
    [
        ({"delay_steps": 5}, "within_delay_steps"),
        ({"delay_steps": 3}, "below_min_tokens"),
        ({"model_max_input_tokens": 1000}, "over_model_context"),
        ({"expected_turns": 1}, "economic_gate"),
    ],
)
def test_a_gate_says_why_nothing_is_proposed(thread, options, gate):
    assert written(AgentDiet(**options), thread) == gate


def test_without_a_model_nothing_is_proposed():
    assert written(AgentDiet(), History().steps(3, log(200))) == "no_model"
