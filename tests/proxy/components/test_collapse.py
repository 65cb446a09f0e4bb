import json

import pytest

from proxy.components.collapse import Collapse
from proxy.components.searchfold import SearchFold
from tests.support.history import MARKER, log
from tests.support.reducing import REMINDER, bash, reduced

WAY_BACK = f"the source is intact, context_guru_expand returns it all: {MARKER}"


def test_the_gap_gives_its_range_and_the_way_back():
    lines = log(400).split("\n")
    assert reduced(Collapse(), log(400) + REMINDER) == (
        "\n".join([*lines[:20], f"[lines 21-380 left out; {WAY_BACK}]", *lines[380:]]) + REMINDER
    )


@pytest.mark.parametrize("failure", ["/usr/bin/ld: cannot find -lpng", "FATAL: out of licences", "Killed"])
@pytest.mark.parametrize("word", ["step", "step" * 100])
def test_a_failure_in_the_middle_and_the_exit_status_survive(failure, word):
    text = reduced(Collapse(), f"Exit code 2\n{log(200, word)}\n{failure}\n{log(200, word)}", is_error=True)
    assert text.startswith("Exit code 2\n") and failure in text.split("\n") and len(text) < 8200


def test_each_side_of_a_kept_failure_has_its_own_gap():
    lines = reduced(Collapse(), f"{log(200)}\nerror: no disk\n{log(200)}").split("\n")
    assert lines[20:23] == [f"[lines 21-200 left out; {WAY_BACK}]", "error: no disk", "[lines 202-381 left out]"]


def test_failures_beyond_a_dozen_are_counted():
    assert "[lines 27-374 left out, 348 of which may report a failure; " in reduced(Collapse(), log(400, "error:"))


def test_the_word_error_in_search_hits_is_no_failure():
    assert reduced(Collapse(), log(400, "return error"), bash("rg error")).count("\n") == 40


def test_folded_hits_after_the_gap_keep_their_own_file():
    hits = "\n".join(f"src/shop/{name}.py:{n}:{'value ' * 9}" for name in ("cart", "tax") for n in range(1, 200))
    lines = reduced(Collapse(), reduced(SearchFold(), hits), bash("rg value"), original=hits).split("\n")
    assert lines[:2] == ["src/shop/cart.py:", f"1:{'value ' * 9}"]
    assert lines[21:24] == [
        f"[lines 21-378 left out; by file: src/shop/cart.py (179), src/shop/tax.py (179); {WAY_BACK}]",
        "src/shop/tax.py:",
        f"180:{'value ' * 9}",
    ]


def test_one_long_line_is_cut_in_its_middle():
    text = reduced(Collapse(max_tokens=500), "a" * 9000 + "z" * 9000)
    assert text == f"{'a' * 1000}[16000 characters left out; {WAY_BACK}]{'z' * 1000}"


def test_long_lines_that_are_kept_stay_whole():
    lines = log(30, "word " * 200).split("\n")
    assert reduced(Collapse(), "\n".join(lines)).split("\n") == [
        *lines[:3],
        f"[lines 4-27 left out; {WAY_BACK}]",
        *lines[27:],
    ]


@pytest.mark.parametrize(
    "value",
    [
        [{"id": number, "state": "failed" if number == 500 else "done"} for number in range(1000)],
        {"title": "failed", "body": "word\n" * 9000, "comments": [["long " * 900] * 9] * 9},
        {"first": "failed"} | {f"key{number}": number for number in range(3000)},
    ],
)
def test_json_still_parses_and_keeps_a_failure(value):
    text = reduced(Collapse(), json.dumps(value, indent=1))
    assert type(json.loads(text)) is type(value) and '"failed"' in text
    assert text.count(MARKER) == 1 and len(text) < 8000


@pytest.mark.parametrize("command", ["./job | grep step", "npm publish --dry-run"])
def test_lines_that_the_agent_picked_are_the_answer(command):
    assert reduced(Collapse(), log(400), bash(command)) == "lines_were_picked"
