import pytest

from proxy.components.failed_run import FailedRun
from tests.support.history import MARKER, History, log, written

FAILED = log(60) + "\n=== 2 failed, 5 passed in 0.3s ==="
PASSED = log(60) + "\n=== 7 passed in 0.3s ==="


def ran(*runs):
    thread = History()
    for command, output in runs:
        thread.step(output, arguments={"command": command})
    return thread


@pytest.mark.parametrize(
    ("command", "verdict"),
    [
        ("uv run pytest -x", "1 failed, 3 passed in 1s"),
        ("cd api && CGO_ENABLED=0 go test ./...", "FAIL\texample.com/api\t0.2s"),
        ("cargo build", "error[E0308]: mismatched types"),
        ("npx tsc", "a.ts(1,1): error TS2304: Cannot find name"),
        ("gcc a.c", "a.c:1:1: error: unknown type"),
        ("make -j4", "make: *** [Makefile:3: all] Error 2"),
        ("./check.sh", "Ran 4 tests in 0.1s\n\nFAILED (failures=1)"),
    ],
)
def test_an_earlier_failure_goes_and_the_newest_stays(command, verdict):
    run = (command, f"{log(60)}\n{verdict}")
    pointer = f"[This run of Bash {command} failed. Its output is removed, as a later run follows] {MARKER}"
    assert written(FailedRun(), ran(run, run)) == {2: pointer}


@pytest.mark.parametrize(
    ("runs", "gate"),
    [
        ([("grep -rn pytest .", log(60) + " FAILED")] * 2, "not_run_like"),
        ([("pytest", FAILED), ("ls", "a.py")], "fewer_than_two_runs"),
        ([("pytest", FAILED), ("make", "done")], "fewer_than_two_runs"),
        ([("pytest tests/cart", FAILED), ("pytest tests/login", PASSED)], "fewer_than_two_runs"),
        ([("pytest", PASSED), ("pytest", FAILED)], "earlier_run_passed"),
        ([("cargo test", log(60) + "\n3 passed; 0 failed")] * 2, "earlier_run_passed"),
        ([("go test -v", log(60) + "\nerror: as expected\nPASS")] * 2, "earlier_run_passed"),
        ([("pytest", "1 failed"), ("pytest", PASSED)], "below_min_tokens"),
    ],
)
def test_a_gate_says_why_nothing_goes(runs, gate):
    assert written(FailedRun(), ran(*runs)) == gate


def test_a_log_that_was_read_from_a_file_is_no_run():
    thread = (
        History()
        .step(FAILED, tool="Read", arguments={"file_path": "ci.log"})
        .step(FAILED, arguments={"command": "pytest"})
    )
    assert written(FailedRun(), thread) == "fewer_than_two_runs"


def test_runs_made_side_by_side_are_all_read_first():
    assert written(FailedRun(), History().step(FAILED, FAILED)) == "fewer_than_two_runs"
