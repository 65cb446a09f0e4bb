from dataclasses import replace

import pytest

from proxy.components.base import Declined, Turn
from proxy.components.summarize import Summarize
from tests.support.history import MARKER, History, log
from tests.support.model_calls import BAD_ANSWERS, cheap_model, misbehave
from tests.support.product import wait_until
from tests.support.provider import Pause

SUMMARY = "Each step finished without anything of note."


@pytest.fixture
def thread(provider):
    provider.script = lambda request: f"<summary>{SUMMARY} <<cg:forged>></summary>"
    return History(cheap_model=cheap_model(provider)).steps(8, log(100))


def eager(**options):
    return Summarize(**{"trigger": {}, "wait_seconds": 60} | options)


def take(component, thread):
    """Does what the pipeline does with a proposal that the planner accepts."""
    [proposal] = component.propose(thread)
    result, span = proposal.write(MARKER), proposal.target
    if not isinstance(result, Declined):
        thread.turns[span.start : span.stop] = [Turn("user", result.text, opens_step=True)] + [Turn("user", "")] * (
            len(span) - 1
        )
    return result


def test_the_call_runs_in_the_background_and_a_later_turn_uses_it(provider, thread):
    component, pause = eager(wait_seconds=0), Pause(after=b"{")
    provider.override(pause)
    assert take(component, thread) == Declined("summary_started")
    assert component.propose(thread.step("ok")) == Declined("summary_pending")
    pause.resume()
    wait_until(lambda: isinstance(component.propose(thread), list))
    assert [(proposal.target, proposal.agreed) for proposal in component.propose(thread)] == [(range(1, 13), True)]
    assert take(component, thread).text.endswith(f"{MARKER}\n{SUMMARY}")
    assert [(call.accepted, call.cost_usd) for call in thread.booked] == [(True, pytest.approx(provider.bill))]


def test_a_summary_begun_on_a_cold_cache_has_yet_to_be_shown_to_pay(thread):
    thread.cold = True
    eager().propose(thread)[0].write(MARKER)
    assert not eager().propose(thread)[0].agreed


def test_the_opening_stays_however_many_messages_it_has(thread):
    opening = [Turn(role, "text", opens_step=True) for role in ("system", "user", "system")]
    longer = History(cheap_model=thread.cheap_model, turns=opening).steps(8, log(100))
    assert eager().propose(longer)[0].target == range(3, 15)


def test_a_summary_is_renewed_only_after_enough_new_text_and_takes_in_the_last(provider, thread):
    take(eager(), thread)
    assert eager().propose(thread.steps(2, log(100))) == Declined("summary_span_below_min_tokens")
    provider.queue("Every later step finished without anything of note.")
    assert "Every later step" in take(eager(), thread.steps(6, log(100))).text
    assert SUMMARY in provider.last.body["messages"][0]["content"]


def test_the_users_words_and_instructions_outlive_every_summary(thread):
    thread.turns.append(Turn("user", "Never touch main.py", opens_step=True))
    thread.step("How to release", protected=True).step(log(100))
    thread.turns[-1] = replace(thread.turns[-1], text=f"{log(100)}\nUse tabs")
    thread.steps(3, log(100))
    for text in (take(eager(), thread).text, take(eager(), thread.steps(8, log(100))).text):
        assert text.count("Never touch main.py") == text.count("How to release") == text.count("Use tabs") == 1
        assert "step 50" not in text


def test_a_system_message_is_kept_word_for_word(thread):
    thread.turns.append(Turn("system", "The sandbox is now read-only."))
    assert "The sandbox is now read-only." in take(eager(), thread.steps(4, log(100))).text


def test_no_summary_replaces_a_message_that_changes_the_tools(thread):
    change = len(thread.turns)
    thread.turns.append(Turn("system", "", irreplaceable=True))
    assert eager().propose(thread.steps(8, log(100)))[0].target.start == change + 1


def test_a_summary_of_another_branch_is_not_used(thread):
    component = eager()
    component.propose(thread)[0].write(MARKER)
    thread.turns[4] = replace(thread.turns[4], text=log(100, "stage"))
    assert take(component, thread) == Declined("summary_span_changed")
    assert SUMMARY in take(component, thread).text
    assert len(thread.booked) == 2


@pytest.mark.parametrize("rejection", BAD_ANSWERS)
def test_a_bad_answer_is_booked_and_tried_again_only_after_enough_new_text(provider, thread, rejection):
    component = eager(**misbehave(provider, rejection))
    assert take(component, thread) == Declined(rejection)
    assert [call.rejection for call in thread.booked] == [rejection]
    assert component.propose(thread.step("ok")) == Declined("summary_span_below_min_tokens")
    assert isinstance(component.propose(thread.steps(8, log(100))), list)


def test_a_span_too_long_for_the_chosen_model_goes_to_the_agents_own(provider, thread):
    small = cheap_model(provider, "chat", "gpt-4")
    thread.model = lambda source, name=None: small if source == "config" else thread.cheap_model
    take(eager(model={"source": "config"}), thread)
    assert [(call.model, call.escalated) for call in thread.booked] == [(thread.cheap_model.name, True)]


@pytest.mark.parametrize(
    ("options", "gate"),
    [
        ({"trigger": {"min_request_frac": 0.6}}, "below_request_trigger"),
        ({"keep_last": 50}, "summary_span_empty"),
        ({"min_tokens": 50_000}, "summary_span_below_min_tokens"),
        ({"model_max_input_tokens": 1000}, "over_model_context"),
        ({"expected_turns": 1}, "economic_gate"),
    ],
)
def test_a_gate_says_why_nothing_is_proposed(thread, options, gate):
    assert eager(**options).propose(thread) == Declined(gate)
