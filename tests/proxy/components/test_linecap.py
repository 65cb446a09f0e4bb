import json

import pytest

from proxy.components.linecap import LineCap
from tests.support.history import MARKER, log
from tests.support.reducing import reduced

LONG = "word " * 300


def test_scattered_repeats_fold_into_the_first_but_not_at_the_ends():
    steps, retry = log(20).split("\n"), "retrying the connection"
    *lines, note = reduced(LineCap(), "\n".join(f"{step}\n{retry}" for step in steps)).split("\n")
    assert lines == [steps[0], retry, steps[1], f"{retry} (x17)", *steps[2:19], retry, steps[19], retry]
    assert MARKER in note


def test_a_long_line_says_how_much_it_lost():
    assert reduced(LineCap(), LONG).startswith(f"{LONG[:500]}… [+1000 characters]\n")
    assert reduced(LineCap(max_line_chars=0), LONG) == "no_long_or_repeated_lines"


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
