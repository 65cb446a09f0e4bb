import pytest
import yaml

from proxy.components.cmdfilter import BUILTIN_FOLDER, CmdFilter
from proxy.components.cmdfilter.filters import Filter, FilterDocument
from proxy.config import Config
from proxy.documents import parse_yaml
from proxy.errors import BadOption
from tests.support.history import MARKER, log
from tests.support.reducing import answer, bash, reduced

PASSING = "\n".join(f"tests/test_cart.py::test_{number} PASSED [ 50%]" for number in range(30))


def document(**fields):
    return yaml.safe_dump({"schema_version": 1, "filters": {"mine": {"match": r"^\$ \./job"} | fields}})


@pytest.mark.parametrize("file", sorted(BUILTIN_FOLDER.iterdir(), key=str), ids=lambda file: file.name)
def test_each_built_in_filter_has_examples_that_hold(file):
    loaded = parse_yaml(FilterDocument, file.read_bytes(), file.name)
    assert loaded.tests.keys() == loaded.filters.keys()


@pytest.mark.parametrize(
    ("command", "noise", "detail"),
    [
        ("cd api && uv run pytest -v", "a.py::test_a PASSED [ 1%]", "tests/pytest"),
        ("mise run test", "=== RUN   TestSum", "tests/go-test"),
        ("npm test", "  ✓ adds two numbers", "tests/js-test"),
        ("cargo build", "   Compiling serde v1.0.1", "builds/cargo"),
        ("make -j4", "cc -O2 -c a.c -o a.o", "builds/make"),
        ("gcc -Wall a.c", "      |     ^~~~~~~~", "builds/gcc"),
        ("npx tsc --pretty", "          ~~~~~~~~", "builds/tsc"),
        ("npm ci", "npm http fetch GET 200 x", "pkg/npm-install"),
        ("python -m pip install flask", "Collecting click (from flask)", "pkg/pip-install"),
        ("uv pip install flask", " + flask==3.1.0", "pkg/uv-sync"),
        ("git push", "Writing objects: 50% (1/2)", "vcs/git"),
    ],
)
def test_noise_goes_and_an_unforeseen_failure_survives_with_its_status(command, noise, detail):
    result = answer(CmdFilter(), "Exit code 2\n" + f"{noise}\n" * 40 + "the licence server is away", bash(command))
    *lines, note = result.text.split("\n")
    assert (lines, result.detail) == (["Exit code 2", "the licence server is away"], detail)
    assert note.startswith("[40 routine lines left out") and MARKER in note


def test_an_error_that_overwrote_progress_survives():
    text = "Counting objects: 50% (1/2)\n" * 30 + "Receiving objects: 45%\rerror: RPC failed"
    assert "error: RPC failed" in reduced(CmdFilter(), text, bash("git fetch"))


def test_colour_hides_no_routine_line():
    assert "PASSED" not in reduced(CmdFilter(), PASSING.replace("PASSED", "\x1b[32mPASSED\x1b[0m"), bash("pytest"))


def test_what_a_search_asked_for_is_not_noise():
    assert reduced(CmdFilter(), PASSING, bash("grep PASSED -r pytest")) == "no_filter_match"


def test_a_miss_gives_the_shape_of_the_command_without_its_arguments():
    assert answer(CmdFilter(), log(20), bash("cd x && TOKEN=s3 bazel build //app")).detail == "$ bazel build"


def test_the_highest_priority_wins_and_built_ins_can_be_switched_off():
    call, text = bash("pytest"), f"{PASSING}\n30 passed"
    mine = document(match="pytest", priority=99, tail_lines=1)
    assert answer(CmdFilter(filters=[mine]), text, call).detail == "other/mine"
    assert answer(CmdFilter(agent_filters="safe"), text, call).detail == "tests/pytest-warnings"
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
        (["schema_version: 1\nfilters:\n  x: {match: a}\n  x: {match: b}"], "line 4: 'x' is already set on line 3"),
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
