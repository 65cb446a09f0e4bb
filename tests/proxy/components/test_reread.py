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
        f"[100 lines: same as lines 1-100 of the earlier Read of /src/app.py, {FROM} {MARKER}"
    )


def test_lines_that_the_model_wrote_are_named_by_their_argument():
    write = {"file_path": "/src/app.py", "content": "\n".join(FILE)}
    thread = having_read("1\tpass").step("ok", tool="Write", arguments=write)
    assert "same as the content of the earlier Write of this file" in reduced(Reread(), numbered(FILE), read(), thread)


def test_an_editor_that_echoes_its_text_points_to_its_own_call():
    thread = History().step("", tool="Write", arguments={"file_path": "/src/app.py", "content": "\n".join(FILE)})
    call = thread.outputs.pop().call
    assert "same as the content of this call" in reduced(Reread(), numbered(FILE), call, thread)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Read", {"file_path": "/src/old_app.py"}),
        ("Bash", {"command": "./generate"}),
        ("Write", {"file_path": "/src/app.py", "content": "\n".join(FILE)}),
    ],
)
def test_a_first_read_is_whole_whatever_is_in_view(tool, arguments):
    thread = History().step(numbered(FILE), tool=tool, arguments=arguments)
    assert reduced(Reread(), numbered(FILE * 2), read(), thread) == "first_read"


@pytest.mark.parametrize(("name", "which"), [("total", "2nd-last"), ("price", "last")])
def test_a_pointer_says_which_read_of_the_file_it_means(name, which):
    thread = having_read(numbered(FILE))
    thread.step(numbered(source(100, "price")), tool="Read", arguments={"file_path": "/src/app.py", "offset": 1})
    text = reduced(Reread(), numbered(source(100, name)), read(), thread)
    assert text.startswith(f"[lines 1-100: same as the {which} Read of this file before this call, ")


def test_a_pointer_into_a_text_without_numbers_opens_with_words_that_stand_there_once():
    thread = History().step(f"begin\n{log(20, 'one')}\nbegin\n{log(20, 'two')}")
    text = reduced(Reread(), f"new\nbegin\n{log(20, 'two')}", thread=thread)
    assert text.startswith("new\nbegin\n[20 lines: same as the earlier Bash `job 1`, from `two 1 finished")


def test_the_next_page_of_a_file_that_repeats_itself_is_whole():
    pages = [[f"service {name}:", *FILE[:40], f"end of {name}"] for name in ("web", "worker")]
    next_page = "\n".join(f"{number}\t{line}" for number, line in enumerate(pages[1], 43))
    call = replace(read(), input={"file_path": "/src/app.py", "offset": 43})
    thread = having_read(numbered(pages[0]))
    assert reduced(Reread(), next_page, call, thread) == "no_lines_in_view"
    assert reduced(Reread(), "\n".join(pages[1]), bash("sed -n 43,84p app.py"), thread) == "no_lines_in_view"


def test_a_pointer_never_takes_the_header_of_a_diff():
    parts = [f"diff --git a/{name} b/{name}\n@@ -0,0 +1,20 @@\n{log(20, '+' + name)}" for name in ("a.py", "b.py")]
    diff = "\n".join(parts)
    lines = reduced(Reread(), f"{diff}\n+new", bash("git diff"), History().step(diff)).split("\n")
    assert [line[:18] for line in lines] == [
        *("diff --git a/a.py ", "@@ -0,0 +1,20 @@", "[20 lines: same as"),
        *("diff --git a/b.py ", "@@ -0,0 +1,20 @@", "[20 lines: same as", "+new"),
    ]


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
