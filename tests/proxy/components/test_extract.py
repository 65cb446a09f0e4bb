import json

import pytest

from proxy.components.extract import Extract
from tests.support.history import MARKER, log
from tests.support.reducing import bash, reduced

EXTRACT = Extract(min_tokens=0)


def kept(text):
    *lines, note = reduced(EXTRACT, text).split("\n")
    assert MARKER in note
    return lines


def test_a_run_of_progress_keeps_its_last_line_and_any_failure():
    progress = [f"Downloading weights {percent}%" for percent in range(0, 101, 5)]
    text = "\n".join([*progress, "Downloading failed at 40%", "", "end"])
    assert kept(text) == ["[20 progress lines left out]", progress[-1], "Downloading failed at 40%", "", "end"]


@pytest.mark.parametrize("separator", ["\r", "\n"])
@pytest.mark.parametrize(
    "meter",
    [
        "Rebasing ({0}/40)",
        "remote: Counting objects:  {0}% ({0}/100)\x1b[K",
        "Receiving objects:  {0}% ({0}/100), 1.{0} MiB | 2.00 MiB/s",
        "(Reading database ... {0}%",
        "model.bin:  {0}%|██▌       | {0}/100 [00:{0}<00:07,  9.91it/s]",
        "   \x1b[91m━━━━╸\x1b[0m━━━━━━ {0}.0/40.0 MB 3.1 MB/s eta 0:00:{0}",
    ],
)
def test_a_meter_keeps_its_last_drawing_and_what_follows(meter, separator):
    drawings = [meter.format(step) for step in range(10, 41)]
    expected = separator.join(["[30 progress lines left out]", drawings[-1], "all set"])
    assert "\n".join(kept(separator.join([*drawings, "all set"]))) == expected


@pytest.mark.parametrize("separator", ["\r", "\n"])
@pytest.mark.parametrize(
    "row",
    [
        "depot-{0}|{0}%|1200|night shift",
        "depot|{0}%|",
        "{0} ms [{1}>   ] {0}",
        "{1} {0}%",
        "████████{1} {0}",
        "disk [{1}   ] {0}%",
        "2024-{0},{0}%",
        "Downloading part-{0}.bin 100%",
        "Extracting logs/{0}/2024",
        "Progress of team {0}: {0}%",
        "epoch:  {0}%|██▌   | {0}/100 [00:{0}<00:07,  9.91it/s, loss=0.{0}]",
        "link {0} [{1}] {0}% 3 MB/s",
    ],
)
def test_tables_histograms_and_measurements_are_not_progress(row, separator):
    text = separator.join(row.format(step, "#" * step) for step in range(10, 41))
    assert reduced(EXTRACT, text) == "no_obvious_noise"


def test_a_block_that_repeats_is_counted():
    block = ['  File "a.py", line 2, in loop', "    loop()"]
    assert kept("\n".join(["start", *block * 50, "end"])) == [
        "start",
        *block,
        "[the 2 lines above, 50 times in all]",
        "end",
    ]


@pytest.mark.parametrize(
    ("text", "command"),
    [
        (log(50), "./job"),
        ("\n".join(f"tests/test_{number}.py ..F.. [ {number}%]" for number in range(50)), "pytest"),
        ("@@ -1,50 +1,50 @@\n" + "+the same added line\n" * 50, "./job"),
        ("the same line of a file\n" * 50, "grep -h same a.txt"),
        ("".join(f"Downloading weights {percent}%\n" for percent in range(99)), "./job | grep weights"),
        ("".join(f"Progress: {number * 37 % 100}%\n" for number in range(99)), "./job"),
        ("".join(f"\x1b[3{1 + number % 2}mhost-{number}\x1b[0m\n" for number in range(99)), "./job"),
        (json.dumps(["the same item"] * 50, indent=1), "./job"),
    ],
    ids=["log", "verdicts", "diff", "hits", "picked", "not rising", "colours", "json"],
)
def test_content_is_not_noise(text, command):
    assert reduced(EXTRACT, text, bash(command)) == "no_obvious_noise"


def test_the_floor_holds_it_back():
    noisy = "the same line\n" * 50
    assert reduced(Extract(), noisy) == "below_output_floor"


@pytest.mark.parametrize("row", ["downloading|{0}%|{0}MB", "progress,{0}%,{0}/300", "{0}% |######    | {0} MB/s"])
def test_rising_rows_of_a_table_are_no_meter(row):
    assert reduced(Extract(), "\n".join(map(row.format, range(1, 100)))) == "no_obvious_noise"
