from dataclasses import replace

import pytest

from proxy.components.dedup import Dedup
from proxy.components.searchfold import SearchFold
from tests.support.history import MARKER, History, log
from tests.support.reducing import CODEX_HEADER, REMINDER, reduced


def test_a_repeat_names_the_earlier_command_and_keeps_its_own_frame():
    thread = History().step(CODEX_HEADER.replace("0.1", "2.5") + log(20), arguments={"command": "make"})
    assert reduced(Dedup(), CODEX_HEADER + log(20) + REMINDER, thread=thread) == (
        f"{CODEX_HEADER}[Same output as the earlier Bash `make`] {MARKER}{REMINDER}"
    )


@pytest.mark.parametrize("commands", [["./check"] * 3, [f"./check {'--flag ' * 30}{last}" for last in "abc"]])
@pytest.mark.parametrize(("word", "which"), [("one", "3rd-last"), ("two", "2nd-last"), ("three", "last")])
def test_calls_that_read_alike_are_counted_back(commands, word, which):
    thread = History()
    for command, each in zip(commands, ("one", "two", "three"), strict=True):
        thread.step(log(20, each), arguments={"command": command}).step("ok")
    text = reduced(Dedup(), log(20, word), thread=thread)
    assert text.startswith(f"[Same output as the {which} Bash `./check") and "` before this call]" in text


def test_a_call_that_answered_with_several_texts_is_named_with_the_part():
    thread = History().step(log(20, "one"), log(20, "two"))
    thread.outputs[1] = replace(thread.outputs[1], call=thread.outputs[0].call)
    assert reduced(Dedup(), log(20, "two"), thread=thread).startswith("[Same output as part 2 of the earlier Bash")


def test_a_repeated_failure_is_still_a_failure():
    text = f"Exit code 1\n{log(20)}"
    assert reduced(Dedup(), text, thread=History().step(text), is_error=True).startswith("Exit code 1\n[Same error")


def test_nothing_points_to_text_that_the_model_cannot_see():
    thread = History().step(log(20))
    thread.outputs[0] = replace(
        thread.outputs[0], text=f"{log(19)}\n[1 line left out, long enough to be as long] {MARKER}"
    )
    assert reduced(Dedup(), log(20), thread=thread) == "no_earlier_identical_output"


def test_hits_that_were_sent_folded_are_in_view():
    hits = "\n".join(f"src/shop/cart/totals.py:{number}:value" for number in range(40))
    thread = History().step(hits)
    thread.outputs[0] = replace(thread.outputs[0], text=reduced(SearchFold(), hits))
    assert reduced(Dedup(), hits, thread=thread).startswith("[Same output")


def test_a_short_repeat_stays():
    assert reduced(Dedup(), "ok", thread=History().step("ok")) == "below_min_tokens"
