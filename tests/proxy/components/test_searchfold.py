import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.components.base import Rewrite
from proxy.components.searchfold import SearchFold, unfold
from tests.support.reducing import REMINDER, answer, reduced

FOLD = SearchFold(min_tokens=0)


@pytest.mark.parametrize("path", ["src/shop/cart-2-totals.py", r"D:\shop\src\cart.py"])
def test_hits_and_their_context_go_under_their_file_amid_other_text(path):
    text = f"== hits ==\n{path}:3:a = 1\n{path}-4-b\n--\n{path}:9:\tc: 2{REMINDER}"
    assert reduced(FOLD, text) == f"== hits ==\n{path}:\n3:a = 1\n4-b\n--\n9:\tc: 2{REMINDER}"


def test_paths_go_under_their_directory():
    text = "\n".join(f"/home/dev/shop/src/{name}" for name in ("a.py", "b.py:7:x", "views/c.py"))
    assert reduced(FOLD, text) == "/home/dev/shop/src/\n  a.py\n  b.py:7:x\n  views/c.py"


def test_a_second_command_s_hits_are_never_put_under_the_first_s_file():
    text = "src/shop/cart/totals.py:1:a\nsrc/shop/cart/totals.py:2:b\n7:from another file"
    assert reduced(FOLD, text) == "content_would_change"


@pytest.mark.parametrize(
    ("text", "gate"),
    [
        ("total 8\n-rw-r--r-- 1 dev dev 3 Jan 1 10:00 a.py\n-rw-r--r-- 1 dev dev 3 Jan 1 10:00 b.py", "no_path_shape"),
        ("2026-01-01T10:00:00 up\n" * 9, "no_path_shape"),
        ("tests/shop/cart/test_a.py::test_sum PASSED\n" * 9, "no_path_shape"),
        ("a/x.py:1:one\nb/y.py:1:two", "no_repeated_prefix"),
    ],
)
def test_listings_and_logs_stay(text, gate):
    assert reduced(FOLD, text) == gate


STARTS = st.sampled_from(["src/shop/cart/totals.py", "src/shop/cart/tax.py", "src/shop/cart/", "  ", "", "--"])
LINES = st.builds(str.__add__, STARTS, st.sampled_from([":1:a", ":2:b/c", "-3-", ":", "4:x", "", "\r"]))


@given(st.lists(st.tuples(LINES, st.integers(1, 3))))
def test_a_fold_unfolds_to_the_exact_input(lines):
    text = "\n".join(line for line, times in lines for _ in range(times))
    if isinstance(result := answer(FOLD, text), Rewrite):
        assert unfold(result.text) == text and len(result.text) < len(text)
