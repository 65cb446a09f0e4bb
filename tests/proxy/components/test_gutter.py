from hypothesis import given
from hypothesis import strategies as st

from proxy.components.gutter import Gutter
from proxy.components.text.numbering import THINNED, renumbered
from tests.support.reducing import REMINDER, bash, numbered, read, reduced, source

GUTTERS = ["{}\t", "{:6}→", "{:6}\t", "{}: ", "{:05}| "]


def test_the_first_and_every_tenth_line_keep_their_number():
    lines = source(40)
    text = reduced(Gutter(), numbered(lines, 7, "{:6}→") + REMINDER, read())
    numbers = {7: "     7", 10: "10", 20: "20", 30: "30", 40: "40"}
    assert text == "\n".join([THINNED, *(f"{numbers.get(n, '')}→{line}" for n, line in enumerate(lines, 7))]) + REMINDER


def test_a_file_whose_own_lines_start_with_numbers_is_untouched():
    assert reduced(Gutter(), numbered(source(400)), bash("cat table.tsv")) == "not_a_numbered_read"


def test_a_stray_line_that_would_pass_for_the_file_s_prevents_it():
    assert reduced(Gutter(), numbered(source(205)) + "\n\tstray", bash("nl a; make")) == "content_would_change"


def test_a_short_read_keeps_every_number():
    assert reduced(Gutter(), numbered(source(25)), read()) == "below_min_lines"


@given(st.lists(st.text("1a \t→:|\r"), min_size=1, max_size=9), st.integers(100, 1005), st.sampled_from(GUTTERS))
def test_the_read_decodes_back_and_every_line_keeps_its_bytes(lines, first, gutter):
    lines = (lines * 60)[:60]
    text = f"{numbered(lines, first, gutter)}\n[gap]\n{numbered(lines, first + 500, gutter)}"
    thin = reduced(Gutter(), text, read())
    assert renumbered(thin) == text and len(thin) < len(text)
    separator = gutter.partition("}")[2]
    assert [line.partition(separator)[2] for line in thin.split("\n")[1:61]] == lines
