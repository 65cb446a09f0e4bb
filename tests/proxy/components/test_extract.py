import json

import pytest

from proxy.components.extract import Extract
from tests.support.history import MARKER, log
from tests.support.reducing import bash, reduced

EXTRACT = Extract(min_tokens=0)


def kept(text):
    *lines, note = reduced(EXTRACT, text).split("\n")
    assert MARKER in note
    return lines


def test_a_run_of_progress_keeps_its_last_line_and_any_failure():
    progress = [f"Downloading weights {percent}%" for percent in range(0, 101, 5)]
    text = "\n".join([*progress, "Downloading failed at 40%", "", "", "", "end"])
    assert kept(text) == ["[20 progress lines left out]", progress[-1], "Downloading failed at 40%", "", "end"]


def test_a_block_that_repeats_is_counted():
    block = ['  File "a.py", line 2, in loop', "    loop()"]
    assert kept("\n".join(["start", *block * 50, "end"])) == [
        "start",
        *block,
        "[the 2 lines above, 50 times in all]",
        "end",
    ]


@pytest.mark.parametrize(
    ("text", "command"),
    [
        (log(50), "./job"),
        ("\n".join(f"tests/test_{number}.py ..F.. [ {number}%]" for number in range(50)), "pytest"),
        ("@@ -1,50 +1,50 @@\n" + "+the same added line\n" * 50, "./job"),
        ("the same line of a file\n" * 50, "grep -h same a.txt"),
        (json.dumps(["the same item"] * 50, indent=1), "./job"),
    ],
    ids=["log", "verdicts", "diff", "hits", "json"],
)
def test_content_is_not_noise(text, command):
    assert reduced(EXTRACT, text, bash(command)) == "no_obvious_noise"


def test_the_floor_and_the_trigger_hold_it_back():
    noisy = "the same line\n" * 50
    assert reduced(Extract(), noisy) == "below_output_floor"
    assert reduced(Extract(min_tokens=0, trigger={"min_messages": 9}), noisy) == "request_trigger_not_fired"
