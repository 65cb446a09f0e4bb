"""What holds for every reducer that calls no model."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.components.base import Rewrite
from proxy.levers.registry import components
from tests.support.history import MARKER, History, log
from tests.support.reducing import CODEX_HEADER, REMINDER, answer, bash, read

SMALL_FLOORS = {
    **{name: {"min_tokens": 0} for name in ("format", "textclean", "searchfold", "toon", "dedup", "extract")},
    **{name: {"min_size": 0} for name in ("cmdfilter", "linecap")},
    "collapse": {"max_tokens": 60, "head_lines": 2, "tail_lines": 1},
    "reread": {"min_tokens": 1, "min_saved_tokens": 0},
    "gutter": {"min_lines": 0},
}
REDUCERS = [components()[name](**options) for name, options in SMALL_FLOORS.items()]
PIECES = [
    *("\n", "\r", "\x1b[0m", " ", "İ\ud83d", "error: x\n", "src/shop/cart/totals.py:1:a\n", "=== RUN   TestSum\n"),
    *("word " * 30, "Downloading 5%\n", '{"id": 1}, ', log(9) + "\n", "".join(f"{n:6}\tx\n" for n in range(1, 30))),
]
BODIES = st.lists(st.builds(str.__mul__, st.sampled_from(PIECES), st.integers(1, 12)), max_size=6).map("".join)


@pytest.mark.parametrize("reducer", REDUCERS, ids=list(SMALL_FLOORS))
@given(BODIES, st.sampled_from(["{}", '[{}{{"id": 2}}]']), st.sampled_from(["", "Exit code 1\n", CODEX_HEADER]))
def test_no_edit_grows_an_output_or_touches_its_frame(reducer, body, shape, opening):
    text, call = opening + shape.format(body) + REMINDER, read() if reducer.name == "gutter" else bash("go test")
    if isinstance(result := answer(reducer, text, call, History().step(text)), Rewrite):
        assert len(result.text) < len(text)
        assert result.text.startswith(opening) and result.text.endswith(REMINDER.lstrip("\n"))
        assert (MARKER in result.text) == bool(reducer.loses)


@pytest.mark.parametrize(
    "text",
    [
        "On branch main\nChanges not staged for commit:\n\tmodified:   src/shop/a.py\n\tmodified:   src/shop/b.py\n",
        "total 80\n" + "".join(f"-rw-r--r--  1 dev dev 120 Jan  1 10:00 file{n}.py\n" for n in range(40)),
        "".join(f"{n}:value = {n}\n" for n in range(3, 300, 7)),
    ],
    ids=["git status", "ls -la", "grep -n"],
)
def test_everyday_listings_are_left_alone(text):
    assert not [name for name in SMALL_FLOORS if isinstance(answer(components()[name](), text), Rewrite)]


def test_an_output_of_very_many_lines_is_left_to_collapse():
    text = "src/shop/cart/totals.py:1:a\n" * 40_000
    assert [name for name in SMALL_FLOORS if isinstance(answer(components()[name](), text), Rewrite)] == ["collapse"]


def test_only_reducers_that_keep_a_file_s_bytes_in_view_take_file_reads():
    assert {reducer.name for reducer in REDUCERS if reducer.takes_file_reads} == {"gutter", "reread"}
