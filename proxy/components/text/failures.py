"""Finds the lines of an output that name a failing test, or say why something failed."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise, takewhile, zip_longest

from proxy.components.text.lines import alarms
from proxy.components.text.sections import Sections, indent_of

_FAILING_TEST = re.compile(
    r"""
    \s*+(?: not\ ok\b | [✕✗✖✘\xd7●❌]\  | \(fail\) | \[-\]\  | Failed\ \S++\ \[ | (?:Failure|Error):$ | rspec\ \./ )
    | \ {2,}+\d++\)\ \S | \d++\)\ \S+::                  # mocha, RSpec, PHPUnit
    | ----\ \S++\ stdout\ ----                           # cargo
    | ERROR:?\ \S+(?:::|\.py\b|\ \() | [^\s:]++::.*\ ERROR\b | .*\ \.\.\.\ ERROR$
    | \[ERROR]\ {3}\S | Test\ [Cc]ase\ '[^']++'\ failed   # Maven, XCTest
    """,
    re.VERBOSE,
)
_PYTEST_HEADING = re.compile(r"_++\ [^_\s].*\ _++$")
_CAPTURED = re.compile(r"-++\ Captured\ \w++\ \w++\ -")
_VERDICT = re.compile(r'FAIL(?<!\wFAIL)(?:ED|URE)?\b|\*\*\*Failed|"(?:Action|status|state|outcome)": ?"fail')
_REASON = re.compile(
    r"E(?:\ {2,}|\ \S|$)|>\ {3}|\s*+(?:Caused\ by:|[\w.$]*(?:[a-z]Error|Exception)(?::|$|\ in\ |\ \[))"
    r"|\s*+(?:Expected|Actual|Received):\ "
)
_RUNNER_LABEL = re.compile(
    r"""
    [\w.-]++\ ++\|\                                    # docker compose
    | [\w@/.-]++:[a-z][\w-]*+(?::[a-z][\w-]*+)?:\      # turbo
    | \#\d++\ \d++\.\d++\                              # docker build
    | (?:[^\t]++\t[^\t]++\t)?\d{4}-\d\d-\d\dT[\d:.]++Z\  # a CI log
    """,
    re.VERBOSE,
)
_TRACEBACK = re.compile(r"Traceback \(most recent")
_PANIC = re.compile(r"panic:|fatal\ error:|thread\ '.*panicked\ at")
_START = re.compile(
    "|".join(each.pattern for each in (_FAILING_TEST, _PYTEST_HEADING, _CAPTURED, _REASON, _PANIC)), re.VERBOSE
)
_FRAME = re.compile(r"\s++(?:at \S|--> \S|from \S+:\d+:in )")
_PASSING = re.compile(r"PASS(?:ED)?\b|\.\.\. ok$|^\s*+(?:ok\b|[✓✔√]|=== (?:RUN|CONT|NAME|PAUSE) )")
_GO_FAILURE = re.compile(r"\s*+--- FAIL: (\S+)")
_GO_HEADING = re.compile(r"=== (?:RUN|CONT|NAME) +(\S+)")
_NEAR_LINES, _FAR_LINES = 12, 4
"""What stays of a long block: at the end that is nearer the cause, and at the other."""
_LINES_OF_A_PANIC = 10
_MOST_SUSPECTS = 12


def failure_lines(sections: Sections) -> set[int]:
    """Every failing test, traceback, panic and failed assertion, with the lines that belong to it."""
    lines = list(map(_without_label, sections.lines))
    starts = list(_starts(lines, sections.quoted))
    found = set(starts)
    for index, limit in pairwise([*starts, len(lines)]):
        below = _indented_under(lines, index, limit)
        if _PANIC.match(lines[index]):
            found.update(range(index, min(index + _LINES_OF_A_PANIC, limit)))
        elif _TRACEBACK.search(lines[index]):
            exception = [at + 1 for at in below[-1:] if at + 1 < limit]
            found.update(below[:_FAR_LINES], below[-_NEAR_LINES:], exception)
        elif _CAPTURED.match(lines[index]):
            printed = list(takewhile(lambda at: not lines[at].startswith("==="), range(index + 1, limit)))
            found.update(printed[:_FAR_LINES], printed[-_NEAR_LINES:])
        elif not _PYTEST_HEADING.match(lines[index]):
            details = [at for at in below if not _PASSING.search(lines[at])]
            found.update(details[:_NEAR_LINES], details[-_FAR_LINES:])
    return found


def _without_label(line: str) -> str:
    """What a program wrote, without what its runner puts before each line."""
    label = _RUNNER_LABEL.match(line)
    return line[label.end() :] if label and not _VERDICT.search(label[0]) else line


def _starts(lines: list[str], quoted: set[int]) -> Iterator[int]:
    failed_in_go = {failure[1] for line in lines if "--- FAIL" in line and (failure := _GO_FAILURE.match(line))}
    for index, (line, below) in enumerate(pairwise([*lines, ""])):
        if index not in quoted and (
            _START.match(line)
            or _VERDICT.search(line)
            or _TRACEBACK.search(line)
            or (failed_in_go and (heading := _GO_HEADING.match(line)) and heading[1] in failed_in_go)
            or (_FRAME.match(below) and not _FRAME.match(line))
        ):
            yield index


def suspect_lines(sections: Sections) -> dict[int, str]:
    """The lines that may report a failure, each with the word that suggests it."""
    lines = sections.lines
    # A message that starts with a place in a file is a compiler's, in whatever language.
    suspects = dict.fromkeys(sections.files, "") | dict(alarms("\n".join(lines)))
    return {
        index: word
        for index, word in sorted(suspects.items())
        if index not in sections.quoted and not _PASSING.search(lines[index])
    }


def sample(suspects: dict[int, str], lines: list[str]) -> Iterator[int]:
    """A dozen distinct lines. The words take turns, so that a common one does not crowd out a rare one."""
    by_word: dict[str, dict[str, int]] = {}
    for index, word in suspects.items():
        by_word.setdefault(word, {}).setdefault(lines[index], index)
    queues = [_from_both_ends(list(each.values())) for each in sorted(by_word.values(), key=len)]
    return islice((index for turn in zip_longest(*queues) for index in turn if index is not None), _MOST_SUSPECTS)


def _from_both_ends(indexes: list[int]) -> list[int]:
    return [index for pair in zip(indexes, reversed(indexes), strict=True) for index in pair][: len(indexes)]


def _indented_under(lines: list[str], index: int, limit: int) -> list[int]:
    """TAP gives a test's details as comments, without an indent."""
    depth, is_tap, below = indent_of(lines[index]), "not ok" in lines[index], []
    for at in range(index + 1, limit):
        if lines[at].strip():
            if indent_of(lines[at]) <= depth and not (is_tap and lines[at].lstrip().startswith("#")):
                break
            below.append(at)
    return below
