from proxy.components.mask import Mask
from tests.support.history import MARKER, History, log, written


def test_the_newest_three_outputs_stay():
    assert written(Mask(), History().steps(3, log(50))) == "within_keep_recent"


def test_an_older_output_becomes_a_one_line_preview():
    masked = written(Mask(keep_head_chars=48), History().steps(4, log(50)))
    preview = "step 1 finished without anything of note step 2"
    assert masked == {2: f"[Old output of Bash job 1 removed; it began: {preview}…] {MARKER}"}


def test_an_output_no_longer_than_its_preview_stays():
    assert written(Mask(keep_head_chars=4000), History().steps(4, log(50))) == "below_min_tokens"
