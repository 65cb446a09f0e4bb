from proxy.components.sweep import Sweep
from tests.support.history import MARKER, History, log, written


def test_the_newest_ten_outputs_stay():
    assert written(Sweep(), History().steps(10, log(50))) == "within_keep_recent"


def test_an_older_output_goes_whole_behind_a_marker_that_names_its_call():
    assert written(Sweep(), History().steps(11, log(50))) == {2: f"[Old output of Bash job 1 removed] {MARKER}"}


def test_a_swept_failure_still_reads_as_one():
    assert "error output" in written(Sweep(), History().step(log(50), is_error=True).steps(10, "ok"))[2]


def test_small_protected_and_revised_outputs_stay():
    thread = History().step("ok").step(log(50), protected=True).step(log(50), revised=True).steps(10, log(50))
    assert written(Sweep(), thread) == "below_min_tokens"


def test_results_that_the_model_has_not_read_stay_however_many_came_at_once():
    assert list(written(Sweep(), History().step(log(50)).step(*[log(50)] * 15))) == [2]


def test_old_writes_go_but_recent_ones_and_other_arguments_stay():
    file = {"file_path": "a.py", "content": log(50)}
    thread = History().step("ok", tool="Write", arguments=file).step("ok", tool="ExitPlanMode", arguments=file)
    thread.step("ok", tool="Write", arguments=file).steps(9, "ok")
    assert written(Sweep(), thread) == {1: f"[You sent the full text; the proxy removed it later] {MARKER}"}
    assert written(Sweep(inputs=False), thread) == "below_min_tokens"
