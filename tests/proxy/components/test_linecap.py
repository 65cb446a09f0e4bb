import json

import pytest

from proxy.components.linecap import LineCap
from tests.support.history import MARKER
from tests.support.reducing import bash, reduced

LONG = "word " * 300


def test_only_neighbours_are_folded_so_each_line_stays_under_its_heading():
    retry = "retrying the connection"
    text = "\n".join(["first job", *[retry] * 30, "second job", retry, "third job", retry])
    *lines, note = reduced(LineCap(), text).split("\n")
    assert lines == ["first job", f"{retry} (x30)", "second job", retry, "third job", retry]
    assert MARKER in note


def test_a_long_line_loses_its_middle_and_says_how_much():
    assert reduced(LineCap(), LONG).startswith(f"{LONG[:250]}… [1000 characters] …{LONG[-250:]}\n")
    assert reduced(LineCap(max_line_chars=0), LONG) == "no_long_or_repeated_lines"


@pytest.mark.parametrize(
    ("text", "command"),
    [
        (LONG, "./job | grep word"),
        (f"{LONG}\n1 failed", "pytest"),
        (f"Exit code 1\n{LONG}", "./job"),
        ("a,b\r" * 400, "./job"),
    ],
    ids=["picked", "failing test", "failed command", "records"],
)
def test_an_answer_is_not_cut(text, command):
    assert reduced(LineCap(), text, bash(command)) == "no_long_or_repeated_lines"


@pytest.mark.parametrize(
    "line",
    [
        *(f"{LONG}{end}" for end in ("src/a.py", "a.go:12", "/var/log/", "error: x", "PASSED", "exit status 3")),
        *(f"{start}{LONG}" for start in ("+", "    at run ", "https://example.com ")),
        json.dumps({"a": LONG}),
    ],
    ids=range(10),
)
def test_a_line_that_the_agent_may_act_on_stays_whole(line):
    assert reduced(LineCap(), f"start\n{line}") == "no_long_or_repeated_lines"


def test_a_diff_is_never_folded():
    assert reduced(LineCap(), "@@ -1,50 +1,50 @@\n" + " the same context\n" * 50) == "no_long_or_repeated_lines"
