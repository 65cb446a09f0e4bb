import pytest
import yaml

from proxy.components.cmdfilter import CmdFilter
from proxy.components.cmdfilter.filters import Filter
from proxy.config import Config
from proxy.errors import BadOption
from proxy.yaml_loader import parse_yaml
from tests.support.history import MARKER, log
from tests.support.reducing import answer, bash, reduced

SESSION = "===== test session starts ====="


def passing(file="tests/test_cart.py"):
    return "\n".join(f"{file}::test_{number} PASSED [ 50%]" for number in range(30))


def numbered(line, count=20):
    return [line.format(number) for number in range(count)]


def shown(command, lines, **options):
    *kept, note = reduced(CmdFilter(**options), "\n".join(lines), bash(command)).split("\n")
    assert MARKER in note, note
    return kept


def document(**fields):
    return yaml.safe_dump({"schema_version": 1, "filters": {"mine": {"match": r"^\$ \./job"} | fields}})


def test_pytest_names_each_file_and_keeps_all_that_a_failing_test_printed():
    report = ["===== FAILURES =====", "--- Captured stdout call ---", SESSION, *passing("inner.py").split("\n")]
    failed = "b.py::test_sum FAILED [ 99%]"
    assert shown("uv run pytest -v", [SESSION, "plugins: cov", passing("a.py"), passing("b.py"), failed, *report]) == [
        *(SESSION, "plugins: cov", "[30 passing tests of a.py left out]", "[30 passing tests of b.py left out]"),
        *(failed, *report),
    ]


def test_an_unforeseen_line_keeps_the_line_above_it_and_the_exit_status():
    assert shown("pytest -v", ["Exit code 2", SESSION, passing("a.py"), "the licence server is away"]) == [
        *("Exit code 2", SESSION, "[29 passing tests of a.py left out]"),
        *("a.py::test_29 PASSED [ 50%]", "the licence server is away"),
    ]


def test_colour_hides_no_routine_line():
    lines = [SESSION, passing("a.py").replace("PASSED", "\x1b[32mPASSED\x1b[0m")]
    assert shown("pytest", lines) == [SESSION, "[30 passing tests of a.py left out]"]


def test_go_keeps_the_name_above_each_log_and_of_a_test_that_failed_or_never_ended():
    logged = ["=== RUN   TestSum/7", "    sum_test.go:9: got 7"]
    failed = ["=== RUN   TestSum/bad", "    sum_test.go:9: got:", "        --- PASS: Inner (0.00s)"]
    ending = ["    --- FAIL: TestSum/bad (0.00s)", "=== RUN   TestStuck", "=== RUN   TestStuck/wait", "FAIL"]
    runs, verdicts = numbered("=== RUN   TestSum/{}"), numbered("    --- PASS: TestSum/{} (0.00s)")
    lines = [
        "=== RUN   TestSum",
        *runs[:7],
        *logged,
        *runs[8:],
        *failed,
        "--- FAIL: TestSum (0.00s)",
        *verdicts,
        *ending,
    ]
    assert shown("go test -v", lines) == [
        *("=== RUN   TestSum", *logged, *failed, "--- FAIL: TestSum (0.00s)", "[20 passing subtests left out]", *ending)
    ]


@pytest.mark.parametrize("printed", [["", "rows: 3"], ["=== Setup ==="]])
def test_a_blank_line_or_a_banner_does_not_part_output_from_its_test(printed):
    verdicts = numbered("--- PASS: TestSum{} (0.00s)")
    assert shown("go test -v", [*numbered("=== RUN   TestSum{}"), *printed, *verdicts]) == [
        *("=== RUN   TestSum19", *printed, *verdicts)
    ]


def test_cargo_keeps_the_project_s_crates_and_what_a_failing_test_printed():
    tests, own = numbered("test sums::case_{} ... ok"), "   Compiling shop v0.1.0 (/src/shop)"
    report = ["test splits ... FAILED", "", "failures:", "---- splits stdout ----", "running 20 tests", *tests]
    assert shown("cargo test", [*numbered("   Compiling dep{} v1.0.0"), own, "running 21 tests", *tests, *report]) == [
        *("[20 steps for dependencies left out]", own, "running 21 tests", "[20 passing tests left out]", *report)
    ]


def test_pip_keeps_what_was_asked_for_and_all_of_an_install_that_failed():
    asked = "Requirement already satisfied: rich in /venv (from -r requirements.txt (line 2)) (13.9.4)"
    lines = ["Collecting flask", *numbered("Collecting dep{} (from flask)"), asked]
    assert shown("pip install flask", lines) == [lines[0], "[20 lines on downloads and dependencies left out]", asked]
    failed = "\n".join([*lines, "  error: subprocess-exited-with-error"])
    assert reduced(CmdFilter(), failed, bash("pip install flask")) == "filter_matched_no_change"


def test_django_s_filter_stops_at_the_first_failure():
    tests = numbered("test_{} (shop.tests.CartTests) ... ok")
    report = ["", "=" * 70, "FAIL: test_total (shop.tests.CartTests)", *tests]
    lines = ["Cloning test database for alias 'default'..."] * 8 + tests + report
    assert shown("./manage.py test -v2", lines, agent_filters="safe") == [
        *("[8 lines on test databases left out]", "[20 passing tests left out]", *report)
    ]


def test_the_lossy_filter_keeps_the_assertion_its_place_and_the_totals():
    signal = ["___ test_split ___", "E   assert 1 == 2", "a.py:7: AssertionError", "=== 1 failed in 0.3s ==="]
    assert shown("pytest", [SESSION, passing(), *signal], agent_filters="lossy") == [SESSION, *signal]


@pytest.mark.parametrize(
    "command", ["grep PASSED -r pytest", "pytest -v | grep -v x", "pytest -v | head -40", "pytest --co"]
)
def test_lines_that_were_asked_for_are_not_routine(command):
    assert reduced(CmdFilter(), f"{SESSION}\n{passing()}", bash(command)) == "no_filter_match"


def test_the_note_says_what_went_without_a_trace():
    passed = [line for n in range(20) for line in (f"=== RUN   TestSum{n}", f"--- PASS: TestSum{n} (0.00s)")]
    assert "\n[Announcements of passing tests left out by" in reduced(
        CmdFilter(), "\n".join(passed), bash("go test -v")
    )
    mine = CmdFilter(filters=[document(strip_lines_matching=["RUN"], priority=99)])
    assert "\n[20 routine lines left out by the mine filter" in reduced(mine, "\n".join(passed))


def test_an_error_that_overwrote_progress_survives():
    text = "Counting 50%\n" * 40 + "Counting 45%\rerror: RPC failed"
    assert "error: RPC failed" in reduced(CmdFilter(filters=[document(strip_lines_matching=["^Counting"])]), text)


def test_a_miss_gives_the_shape_of_the_command_without_its_arguments():
    assert answer(CmdFilter(), log(20), bash("cd x && TOKEN=s3 bazel build //app")).detail == "$ bazel build"


def test_the_highest_priority_wins_and_built_ins_can_be_switched_off():
    call, text = bash("pytest"), f"{SESSION}\n{passing()}\n30 passed"
    mine = document(match="pytest", priority=99, tail_lines=1)
    assert answer(CmdFilter(filters=[mine]), text, call).detail == "other/mine"
    assert answer(CmdFilter(agent_filters="lossy"), text, call).detail == "tests/pytest-signal"
    assert reduced(CmdFilter(disable_builtins=True), text, call) == "no_filter_match"


@pytest.mark.parametrize(
    ("fields", "text", "expected"),
    [
        ({"strip_ansi": True}, "\x1b[1ma", "a"),
        (
            {"replace": [{"pattern": r"(\w)é", "replacement": "$1$$"}, {"pattern": "a", "replacement": "${0}1"}]},
            "aé",
            "a1$",
        ),
        ({"match_output": [{"pattern": "^ok$", "message": "fine", "unless": "warn"}]}, "a\nok", "fine"),
        ({"match_output": [{"pattern": "^ok$", "message": "fine", "unless": "warn"}]}, "warn\nok", "warn\nok"),
        ({"strip_lines_matching": ["^a$"]}, "a\r\nb\r\nc\r\n", "b\r\nc"),
        ({"keep_lines_matching": ["a", "c"], "truncate_lines_at": 3}, "aaaa\nb\nc\ud83d", "aa…\nc\ud83d"),
        ({"head_lines": 1, "tail_lines": 1}, "a\nb\nc\nd", "a\n[2 lines left out]\nd"),
        ({"max_lines": 1, "cap": "list"}, "a\nb", "a\n[1 line left out]"),
        ({"cap": "warnings", "cap_reduce": 8}, "a\nb\nc\nd", "a\nb\n[2 lines left out]"),
        ({"cap": "warnings", "cap_reduce": 10}, "a\nb\nc\nd", "a\nb\nc\nd"),
        ({"strip_lines_matching": ["a"], "on_empty": "nothing"}, "a\n\na", "nothing"),
    ],
    ids=range(11),
)
def test_each_stage_does_its_work(fields, text, expected):
    assert Filter(match="", **fields).applied(text) == expected


@pytest.mark.parametrize(
    "fields",
    [
        {"match_output": [{"pattern": "step", "message": "fine"}]},
        {"strip_lines_matching": ["step"], "on_empty": "fine"},
    ],
)
def test_no_filter_gives_an_all_clear_for_a_command_that_failed(fields):
    component = CmdFilter(filters=[document(**fields)])
    assert reduced(component, log(20)).startswith("fine\n")
    assert reduced(component, f"Exit code 1\n{log(20)}") == "filter_matched_no_change"
    assert reduced(component, log(20), is_error=True) == "filter_matched_no_change"


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        ([document(colour=1)], "filters.mine.colour: unknown key"),
        ([document(match="(")], "filters.mine.match: not an RE2 pattern: missing )"),
        ([document(strip_lines_matching=[r"(a)\1"])], "filters.mine.strip_lines_matching.0: not an RE2 pattern"),
        ([document(strip_lines_matching=["a"], keep_lines_matching=["b"])], "filters.mine: strip_lines_matching and"),
        ([document(cap="huge")], "filters.mine.cap: unknown cap 'huge'"),
        ([document(cap_reduce=2)], "filters.mine: cap_reduce needs cap"),
        ([document(replace=[{"pattern": "a", "replacement": "$2"}])], "filters.mine.replace.0: replacement names"),
        ([document(), document()], "document 2: filters.mine: duplicate name"),
        ([document() + "tests: {mine: [{name: one, input: a, expected: b}]}"], "tests.mine: 'one' gave 'a'"),
        (["schema_version: 1\nfilters:\n  x: {match: a}\n  x: {match: b}"], 'line 4: found duplicate key "x"'),
        (["schema_version: 1\nfilters: {pytest: {match: a}}"], "filters.pytest: duplicate name, taken by a built-in"),
        (["schema_version: 2\nfilters: {}"], "document 1: schema_version"),
        (["filters: ["], "document 1: line 1"),
    ],
    ids=range(13),
)
def test_a_bad_filter_is_refused_by_name_and_field(documents, message):
    with pytest.raises(BadOption) as refusal:
        parse_yaml(Config, yaml.safe_dump({"components": {"cmdfilter": {"filters": documents}}}), "config.yaml")
    assert str(refusal.value).startswith("config.yaml: components.cmdfilter.filters: ")
    assert message in str(refusal.value)
