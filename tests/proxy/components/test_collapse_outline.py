"""A cut names every file and failing test, says why it failed, and shows each line under its own heading."""

import json
import re

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from proxy.components.collapse import Collapse
from proxy.components.searchfold import SearchFold, unfold
from tests.support.history import MARKER, log
from tests.support.reducing import CODEX_HEADER, bash, reduced

NOTE = re.compile(r"\[lines? (\d+)(?:-(\d+))? left out.*\]")
NAMES = [f"src/shop/part_{number}.py" for number in range(30)]


def cut(text, command="./job"):
    """Each shown line must stand where the notes say that it does."""
    result = reduced(Collapse(), text, bash(command))
    assert result.count(MARKER) == 1 and len(result) < len(text), result[:200]
    lines, at = text.split("\n"), 0
    for line in result.split("\n"):
        if note := NOTE.fullmatch(line):
            assert int(note[1]) == at + 1
            at = int(note[2] or note[1])
        else:
            assert line == lines[at]
            at += 1
    assert at == len(lines)
    return result.split("\n")


def amid(*blocks):
    return "\n".join([log(150), *(f"{block}\n{log(25)}" for block in blocks), log(150)])


def hunk(name):
    return f"@@ -1,40 +1,40 @@\n{log(40, f'-old {name}')}\n{log(40, f'+error in {name}')}"


@pytest.mark.parametrize(
    "header",
    [
        "diff --git a/{0} b/{0}\nindex 1..2\n--- a/{0}\n+++ b/{0}",
        "\x1b[1mdiff --git a/{0} b/{0}\x1b[m",
        "--- {0}\t2026-01-01\n+++ {0}\t2026-01-02",
        "Index: {0}\n=========\n--- {0}\n+++ {0}",
    ],
)
def test_a_diff_names_every_file_above_its_own_lines(header):
    lines, current = cut("\n".join(f"{header.format(name)}\n{hunk(name)}" for name in NAMES), "git diff"), []
    for line in lines:
        if line.startswith(("-old", "+error")):
            assert current[-1] in line
        else:
            current += re.findall(r"src/\S+\.py", line)
    assert list(dict.fromkeys(current)) == NAMES


def test_a_log_with_patches_names_every_commit():
    commits = [(f"commit {number:040x}", f"    Fix part {number}", name) for number, name in enumerate(NAMES)]
    text = "\n".join(
        f"{commit}\nAuthor: A\nDate: today\n\n{subject}\n\ndiff --git a/{name} b/{name}\n{hunk(name)}\n"
        for commit, subject, name in commits
    )
    kept = [line for line in cut(text, "git log -p") if line.startswith(("commit", "    Fix", "diff"))]
    assert kept == [line for *both, name in commits for line in (*both, f"diff --git a/{name} b/{name}")]


def test_a_failure_after_a_diff_is_kept():
    text = f"diff --git a/a.py b/a.py\n{hunk('a.py')}\n{amid('FAILED tests/test_a.py::test_sum')}"
    assert "FAILED tests/test_a.py::test_sum" in cut(text, "git diff; pytest")


@pytest.mark.parametrize(
    "hit",
    [
        "{name}:{n}:error {n}",
        "{name}:raise error {n}",
        "{name}-{n}-",
        "./old copy/{name}:raise error {n}",
        "{name}-{n}-key: 1",
        r"C:\My Work\{name}:{n}:error",
    ],
)
def test_a_search_names_every_file_with_its_count(hit):
    text = "\n".join(hit.format(name=name, n=n) for name in NAMES for n in range(1, 21))
    (note,) = [line for line in cut(text, "rg error") if NOTE.fullmatch(line)]
    assert re.findall(r"(src/\S+) \(20\)", note) == NAMES[1:-1]


def test_hits_under_headings_keep_every_heading():
    text = "\n\n".join(f"{name}\n" + "\n".join(f"{n}:value of {name}" for n in range(30)) for name in NAMES)
    assert [line for line in cut(text, "rg --heading value") if line in NAMES] == NAMES


@pytest.mark.parametrize(
    ("command", "row"),
    [("grep -rl x .", "{}"), ("find .", "./{}"), ("git status -s", " M {}"), ("git diff --stat", " {} | 4 ++--")],
)
@pytest.mark.parametrize("folded", [False, True])
def test_a_list_of_files_is_all_outline(command, row, folded):
    text = "\n".join(row.format(f"src/shop/a_rather_long_name_{number}.py") for number in range(500))
    shown = reduced(SearchFold(), text) if folded and row.endswith("{}") and row[0] != " " else text
    assert reduced(Collapse(), shown, bash(command), original=text) == "all_outline"


@seed(1)
@given(st.lists(st.tuples(st.sampled_from(NAMES), st.integers(1, 60)), min_size=1, max_size=12))
def test_hits_that_were_folded_come_out_with_their_own_paths(files):
    hits = [f"{name}:{n}:{'value ' * 9}" for name, count in [*files, (NAMES[0], 200)] for n in range(count)]
    text = "\n".join(hits)
    shown = unfold(reduced(Collapse(), reduced(SearchFold(), text), bash("rg value"), original=text)).split("\n")
    assert shown[:20] == hits[:20] and shown[21:] == hits[-20:]
    assert all(name in "\n".join(shown) for name, _ in files)


FAILURES = {
    "pytest": "________ test_{0} ________\n>       assert total({0}) == 1\nE       assert {0} == 1",
    "printed": "E   assert {0}\n---- Captured stdout call ----\nrows loaded: {0}",
    "unittest": 'ERROR: test_{0} (Cart)\nTraceback (most recent call last):\n  File "a.py", line {0}\nGone: {0}',
    "go": "=== RUN   TestSum{0}\n    sum_test.go:9: got {0}\n--- FAIL: TestSum{0} (0.00s)",
    "go panic": "panic: index {0} out of range\n\ngoroutine 1 [running]:\nmain.sum(...)\n\t/shop/sum.go:{0}",
    "cargo": "---- sum_{0} stdout ----\nthread 'sum_{0}' panicked at src/lib.rs:4:5:\nassertion\n  left: {0}",
    "rustc": "error[E0308]: mismatched types\n --> src/part_{0}.rs:4:5",
    "tap": "not ok {0} - adds\n  ---\n  expected: 1\n  actual: {0}\n  ...",
    "bats": "not ok {0} adds\n# (in test file sum.bats, line {0})",
    "jest": "  ✕ adds {0} (3 ms)\n  ● cart > adds {0}\n    Expected: 1\n    Received: {0}",
    "mocha": "  {0}) cart\n       adds:\n     AssertionError: expected {0} to equal 1",
    "java": "java.lang.IllegalStateException: {0}\n\tat shop.Cart.sum(Cart.java:{0})\nCaused by: shop.Gone: {0}",
    "dotnet": "  Failed Shop.Adds{0} [3 ms]\nExpected: 1\nActual:   {0}",
    "maven": "[ERROR]   CartTest.adds{0}:44 expected: <1> but was: <{0}>",
    "xctest": "Test Case '-[CartTests adds{0}]' failed (0.1 seconds).",
    "compose": "web-1  | not ok {0} - adds\nweb-1  |   actual: {0}",
    "table": "FAIL | adds {0}",
    "turbo": "@shop/web:test:   ✕ adds {0} (3 ms)",
    "docker build": "#9 4.120 E       assert {0} == 1",
    "ci": "unit\tRun tests\t2026-03-01T09:00:00.1Z not ok {0} - adds",
}


@pytest.mark.parametrize("failure", FAILURES.values(), ids=FAILURES)
def test_failures_by_the_dozen_keep_their_names_and_reasons(failure):
    blocks = [failure.format(number) for number in range(40)]
    shown = "\n".join(cut(amid(*blocks)))
    assert [block for block in blocks if block not in shown] == []


@pytest.mark.parametrize(
    "failure", ["Erreur : fichier absent", "ошибка: нет файла", "错误: 未声明", "a.c:4:9: villa: vantar"]
)
def test_a_rare_failure_in_any_language_stands_out_from_a_common_word(failure):
    noise = log(100, "retry after error")
    assert failure in cut(amid(noise, failure, noise))


@pytest.mark.parametrize("heading", ["./{}:", "==> {}.log <==", "=== RUN   Test{}", "## {}"])
def test_the_end_stands_under_its_own_heading(heading):
    text = "\n".join(f"{heading.format(name)}\n{log(150, name)}" for name in ("first", "middle", "last"))
    assert [line for line in cut(text)[20:] if not NOTE.fullmatch(line)][:2] == [
        heading.format("last"),
        "last 131 finished without anything of note",
    ]


@pytest.mark.parametrize(
    ("heading", "gap", "row"),
    [
        ("./My Files/{}:", "\ntotal 8\n", "-rw-r--r-- 1 a a"),
        ("    Verzeichnis: C:\\{}", "\n\nMode Name\n", "-a---"),
        ("/src/{}.js", "\n", "  1:3  warning"),
    ],
)
def test_a_listing_names_every_directory_or_file(heading, gap, row):
    headings = [heading.format(name) for name in ("first", "middle", "last")]
    lines = cut("\n\n".join(each + gap + log(150, row) for each in headings))
    assert [line for line in lines if line in headings] == headings


@pytest.mark.parametrize(("heading", "row"), [("\nReport for {}", "row"), ("├── {}", "│   ├── row")])
def test_the_end_keeps_the_opening_of_its_paragraph_or_its_branch(heading, row):
    text = "\n".join(f"{heading.format(name)}\n{log(150, row)}" for name in ("first", "middle", "last"))
    assert heading.format("last").strip() in cut(text)


def test_an_indented_line_keeps_the_lines_that_it_belongs_to():
    text = f"web:\n{log(150, '  web')}\nworker:\n  jobs are\n{log(150, '    job')}"
    assert [line for line in cut(text)[20:] if not NOTE.fullmatch(line)][:2] == ["worker:", "  jobs are"]


TRACEBACK = 'Traceback (most recent call last):\n  File "cart.py", line 9, in total\n    1 / 0\nZeroDivisionError: no'
OLD_ENVELOPE = {"output": amid(TRACEBACK), "metadata": {"exit_code": 1, "duration_seconds": 0.5}}
NEW_ENVELOPE = {"chunk_id": "8d655a", "wall_time_seconds": 0.5, "exit_code": 1, "output": amid(TRACEBACK)}


@pytest.mark.parametrize("envelope", [OLD_ENVELOPE, NEW_ENVELOPE], ids=["old", "new"])
def test_the_output_in_codexs_envelope_is_cut_like_any_other(envelope):
    shown = json.loads(reduced(Collapse(), json.dumps(envelope)))
    assert shown == envelope | {"output": reduced(Collapse(), envelope["output"])}


@pytest.mark.parametrize(
    "join", [json.dumps, lambda results: "\n".join(map(json.dumps, results))], ids=["array", "lines"]
)
def test_each_of_a_scripts_results_keeps_its_traceback(join):
    shown = reduced(Collapse(), CODEX_HEADER + join([NEW_ENVELOPE] * 12))
    assert shown.count(json.dumps(TRACEBACK)[1:-1]) == shown.count('"exit_code":1') == 12
    assert len(shown) < len(join([NEW_ENVELOPE] * 12)) // 3


def test_a_json_report_keeps_every_failing_test():
    tests = [{"name": f"adds {number}", "status": "passed" if number % 30 else "failed"} for number in range(900)]
    shown = json.loads(reduced(Collapse(), json.dumps({"tests": tests})))["tests"]
    assert [test for test in shown if "failed" in str(test)] == tests[::30]
