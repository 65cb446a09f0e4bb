import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.components.gutter import Gutter
from proxy.components.reread import Reread
from tests.support.history import MARKER, History, log
from tests.support.reducing import REMINDER, bash, numbered, read, reduced, source

FILE = source(100)
FROM = "from `total_1 = add(total_0, price_of(item_1))`]"


def having_read(text, sent=None):
    thread = History().step(text, tool="Read", arguments={"file_path": "/src/app.py"})
    thread.outputs[0] = replace(thread.outputs[0], text=sent or text)
    return thread


def test_only_the_changed_line_of_a_file_is_sent_again():
    changed = [*FILE[:50], "    new = 1", *FILE[50:]]
    assert reduced(Reread(), numbered(changed) + REMINDER, read(), having_read(numbered(FILE))) == (
        f"[lines 1-50: same as the earlier Read of this file, {FROM} {MARKER}\n51\t    new = 1\n"
        "[lines 52-101: same as lines 51-100 of the earlier Read of this file, "
        f"from `{FILE[50].strip()[:40]}`]{REMINDER}"
    )


@pytest.mark.parametrize("gutter", ["{}\t", "{:6}→", "{}: "])
def test_lines_are_found_whatever_their_gutter(gutter):
    earlier = numbered(FILE, gutter=gutter)
    thread = having_read(earlier, reduced(Gutter(), earlier, read()))
    assert reduced(Reread(), "\n".join(FILE), bash("cat app.py"), thread) == (
        f"[100 lines: same as lines 1-100 of the earlier Read /src/app.py, {FROM} {MARKER}"
    )


def test_a_file_that_the_model_wrote_is_in_view():
    thread = History().step("ok", tool="Write", arguments={"file_path": "/src/app.py", "content": "\n".join(FILE)})
    assert "same as the earlier Write of this file" in reduced(Reread(), numbered(FILE), read(), thread)


def test_lines_that_were_swept_or_reindented_are_sent_whole():
    assert reduced(Reread(), numbered(FILE), read(), having_read(numbered(FILE), MARKER)) == "no_lines_in_view"
    indented = numbered(f"\t{line}" for line in FILE)
    assert reduced(Reread(), indented, read(), having_read(numbered(FILE))) == "no_lines_in_view"


def test_a_model_that_repeats_its_read_after_a_pointer_gets_the_lines():
    text = numbered(FILE)
    thread = having_read(text)
    thread.outputs += having_read(text, reduced(Reread(), text, read(), thread)).outputs
    assert reduced(Reread(), text, read(), thread) == "asked_again"


def test_a_failure_that_comes_again_is_shown_again():
    text = f"{log(30)}\nerror: no disk\n{log(30, 'retry')}"
    assert reduced(Reread(), text, thread=History().step(text)) == "no_lines_in_view"


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(1, 40)), max_size=6))
def test_following_the_pointers_gives_the_file_back(pieces):
    lines = [*FILE[:30], *(line for start, size in pieces for line in [*FILE[start : start + size], f"new {start}"])]
    rebuilt = []
    for line in reduced(Reread(), numbered(lines), read(), having_read(numbered(FILE))).split("\n"):
        spans = re.findall(r"lines (\d+)-(\d+)", line)
        rebuilt += FILE[int(spans[-1][0]) - 1 : int(spans[-1][1])] if spans else [line.partition("\t")[2]]
    assert rebuilt == lines


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 25)), max_size=12))
def test_a_block_that_a_file_repeats_points_to_lines_that_are_shown(blocks):
    lines = [line for start, length in [(0, 40), *blocks, (5, 30)] for line in FILE[start : start + length]]
    text = reduced(Reread(), numbered(lines), read(), History())
    shown = dict(re.findall(r"^(\d+)\t(.*)$", text, re.MULTILINE))
    restored = dict(shown)
    for start, stop, first in re.findall(r"^\[lines (\d+)-(\d+): same as lines (\d+)-\d+ above\]", text, re.MULTILINE):
        restored |= {str(int(start) + at): shown[str(int(first) + at)] for at in range(int(stop) - int(start) + 1)}
    assert [restored[str(number)] for number in range(1, len(lines) + 1)] == lines
    assert len(shown) < len(lines)
