import json

import pytest

from proxy.components.base import Declined, Turn
from proxy.components.extract_llm import ExtractLlm
from tests.support.history import MARKER, History, log
from tests.support.model_calls import BAD_ANSWERS, cheap_model, misbehave

ERROR = "error: cannot open build/out.o"
BUILD = f"{log(200)}\n{ERROR}\nwrote src/parser.py\n{log(200, 'stage')}"


@pytest.fixture
def thread(provider):
    return History(cheap_model=cheap_model(provider), turns=[Turn("user", "Fix src/parser.py", opens_step=True)])


def reduce(thread, text=BUILD, call=None, **options):
    thread.step(text, **call or {})
    return ExtractLlm(**{"min_tokens": 300} | options).reduce(thread.outputs.pop(), thread)


def test_the_chosen_lines_stay_and_so_do_errors_and_what_the_task_names(provider, thread):
    provider.queue("<keep>1 - 2, 402</keep>")
    assert reduce(thread).text.split("\n") == [
        *log(2).split("\n"),
        f"[lines 3-200 left out; the source is intact, context_guru_expand returns it all: {MARKER}]",
        ERROR,
        "wrote src/parser.py",
        "[lines 203-401 left out]",
        "stage 200 finished without anything of note",
    ]
    [call] = thread.booked
    assert (call.component, call.accepted, call.before) == ("extract_llm", True, BUILD)
    assert call.cost_usd == pytest.approx(provider.bill)
    assert 0.9 * call.candidate_tokens < call.saved_tokens < call.candidate_tokens


def test_the_exit_status_and_a_reminder_are_out_of_the_models_reach(provider, thread):
    provider.queue("2")
    reminder = "\n<system-reminder>Be careful</system-reminder>"
    text = reduce(thread, f"Exit code 1\n{BUILD}{reminder}").text
    assert text.startswith("Exit code 1\n")
    assert text.endswith(f"[lines 204-403 left out]{reminder}")


@pytest.mark.parametrize("rejection", BAD_ANSWERS)
def test_a_bad_answer_changes_nothing_and_is_booked_with_its_reason(provider, thread, rejection):
    assert reduce(thread, **misbehave(provider, rejection)) == Declined(rejection)
    assert [(call.accepted, call.rejection, call.saved_tokens) for call in thread.booked] == [(False, rejection, 0)]


@pytest.mark.parametrize("reply", ["", "0-3", "9-2", "1-403", "1-" + "9" * 5000, "import os; os.remove('a')"])
def test_ranges_that_make_no_sense_are_not_guessed_at(provider, thread, reply):
    provider.queue(f"<keep>{reply} </keep>")
    assert reduce(thread) == Declined("no_usable_reply")


def test_keeping_nearly_everything_is_no_reduction(provider, thread):
    provider.queue("1-400")
    assert reduce(thread) == Declined("acceptance_check:too_little_saved")


def test_an_answer_is_reused_in_its_own_thread_only(provider, thread):
    provider.script = lambda request: "1"
    first, again = reduce(thread), reduce(thread)
    assert (again.text, again.event, len(provider.requests)) == (first.text, "reapplied_same_session", 1)
    reduce(History(cheap_model=thread.cheap_model))
    assert len(provider.requests) == 2


@pytest.mark.parametrize(
    ("text", "options", "gate"),
    [
        (log(5), {}, "below_output_floor"),
        (BUILD, {"min_tokens": None}, "request_trigger_not_fired"),
        (json.dumps(BUILD.split("\n"), indent=1), {}, "low_yield_content_class:json"),
        (f"diff --git a/a b/a\n{BUILD}", {}, "low_yield_content_class:diff"),
        ("word " * 5000, {}, "low_yield_content_class:few_lines"),
        (log(400, "error:"), {}, "low_yield_content_class:errors"),
        (BUILD, {"model_max_input_tokens": 1000}, "over_model_context"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_gate_says_why_no_model_was_asked(provider, thread, text, options, gate):
    assert reduce(thread, text, **options).gate == gate
    assert not provider.requests


def test_a_call_that_would_cost_more_than_it_saves_is_made_only_when_the_gate_is_off(provider, thread):
    provider.script = lambda request: "1"
    thread.rates, thread.cheap_model = thread.cheap_model.rates, cheap_model(provider, model="claude-opus-4-5")
    assert reduce(thread) == Declined("economic_gate")
    thread.rates = None
    assert reduce(thread) == Declined("economic_gate_unpriced")
    assert MARKER in reduce(thread, economic_gate=False).text


def test_calls_are_capped_for_a_request_and_for_a_thread(provider, thread):
    provider.script = lambda request: "1"
    component = ExtractLlm(min_tokens=300, llm_max_per_request=2, llm_max_per_session=3)
    gates = []
    for step in range(2):
        thread.step(*(f"{BUILD}\n{step} {part}" for part in range(3)))
        gates += [getattr(component.reduce(output, thread), "gate", "") for output in thread.outputs[-3:]]
    assert gates == ["", "", "over_per_request_cap", "", "over_per_session_cap", "over_per_session_cap"]


def test_a_request_waits_out_one_timeout_and_no_more(provider, thread):
    component = ExtractLlm(min_tokens=300, **misbehave(provider, "timeout"))
    thread.step(BUILD, BUILD + "\nagain")
    assert [component.reduce(output, thread).gate for output in thread.outputs] == ["timeout", "deadline"]
    assert len(thread.booked) == 1
