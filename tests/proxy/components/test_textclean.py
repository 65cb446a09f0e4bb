import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.components.base import Rewrite
from proxy.components.text.terminal import without_escapes
from proxy.components.textclean import TextClean
from tests.support.reducing import answer, bash, reduced

CLEAN = TextClean(min_tokens=0)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\x1b[1;31merror[E0308]\x1b[0m: types  \r\n\r\nnext", "error[E0308]: types  \r\n\r\nnext"),
        ("a \x1b[32mPASSED\x1b[39m\n\x1b[31mhost-2\x1b[0m", "a PASSED\n\x1b[31mhost-2\x1b[0m"),
        ("a.c:1: \x1b[01;31m\x1b[Kerror: \x1b[m\x1b[Kno type", "a.c:1: error: no type"),
    ],
)
def test_colour_goes_where_the_word_says_the_same(text, expected):
    assert reduced(CLEAN, text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "\x1b[31mhost-1\x1b[0m\n\x1b[32mhost-2\x1b[0m",
        "\x1b[31m●\x1b[0m web",
        "state = \x1b[31mfailed\x1b[m\x1b[32mok\x1b[m",
        "expected \x1b[31mok\x1b[0m",
        "\x1b[9;32mdone\x1b[0m",
        "\x1b[38;5;0mblack\x1b[0m",
        "\x1b[31mdown:\nweb \x1b[0m\x1b[32mok\x1b[0m",
        "\x1b]8;;file:///a\x1b\\link\x1b]8;;\x07",
        "\x1b[0m1,10%\r2,20%\r3,30%",
    ],
)
def test_what_only_an_escape_code_tells_stays(text):
    assert reduced(CLEAN, text) == "content_would_change"


@pytest.fixture
def diff(tmp_path):
    def run(old, new, option):
        (tmp_path / "a").write_text(old)
        (tmp_path / "b").write_text(new)
        command, env = ["git", "diff", "--no-index", option, "a", "b"], {"PATH": os.environ["PATH"]}
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stdout

    return run


def test_a_diff_with_signs_reads_as_it_does_without_colour(diff):
    old, new = "wait: 45\n- one\n- two\n\nend\n", "wait: 90\n- one\n\nend \n"
    assert reduced(CLEAN, diff(old, new, "--color=always"), bash("git diff")) == diff(old, new, "--color=never")


@pytest.mark.parametrize("option", ["--color-words", "--word-diff=color", "--color-words=."])
@pytest.mark.parametrize(("old", "new"), [("a 45\n", "a 90\n"), (" a failed\n", " a\n"), ("- a\n- b\n", "- a\n")])
def test_a_word_diff_keeps_its_colours_also_behind_an_alias(diff, old, new, option):
    text = diff(old, new, option)
    assert reduced(CLEAN, text, bash("git changes")).endswith(text[text.index("\x1b[36m@@") :])


@given(st.lists(st.sampled_from(["\x1b[32m", "\x1b[31m", "\x1b[0m", "\x1b[K", "ok", "failed", " ", "a", "\r", "\n"])))
def test_all_the_text_between_escapes_stays(parts):
    if isinstance(result := answer(CLEAN, "".join(parts)), Rewrite):
        assert without_escapes(result.text) == without_escapes("".join(parts))
