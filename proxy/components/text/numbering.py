"""The line numbers that a tool puts before a file's lines."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

THINNED = "[Only every tenth line is numbered]"

_GUTTER = re.compile(r"( *+[0-9]{1,9}+)(\t|→|:|\|)")
_SHORTEST_RUN = 2


class NumberedLines(NamedTuple):
    """Lines `start` to `stop` of a text, which count up from `number`."""

    start: int
    stop: int
    number: int
    template: str
    """Of the number and its separator, for `%`."""
    separator: str

    def gutter(self, index: int) -> str:
        return self.template % (self.number + index - self.start)


def _run_from(lines: list[str], start: int) -> NumberedLines | None:
    if not (first := _GUTTER.match(lines[start])):
        return None
    digits = first[1]
    padding = f"0{len(digits)}" if digits.startswith("0") else str(len(digits))
    return NumberedLines(start, start + 1, int(digits), f"%{padding}d{first[2]}", first[2])


def numbered_runs(lines: list[str]) -> Iterator[NumberedLines]:
    at, count = 0, len(lines)
    while at < count:
        run, at = _run_from(lines, at), at + 1
        if run:
            # In C, since a file has thousands of lines.
            gutters = map(run.template.__mod__, itertools.count(run.number + 1))
            at += sum(itertools.takewhile(bool, map(str.startswith, map(lines.__getitem__, range(at, count)), gutters)))
            if at - run.start >= _SHORTEST_RUN:
                yield run._replace(stop=at)


def thinned(text: str) -> str:
    """The first line of a run keeps its gutter, every tenth its number, and the rest their separator."""
    lines = text.split("\n")
    runs = list(numbered_runs(lines))
    for start, stop, first, _, separator in runs:
        lines[start + 1 : stop] = [
            line[line.index(separator) :] if number % 10 else line.lstrip(" ")
            for number, line in enumerate(lines[start + 1 : stop], first + 1)
        ]
    if runs:
        lines.insert(runs[0].start, THINNED)
    return "\n".join(lines)


def renumbered(text: str) -> str:
    """The inverse of `thinned`."""
    before, noted, after = text.partition(THINNED + "\n")
    if not noted:
        return text
    lines, number, template, separator = after.split("\n"), 0, "", ""
    for index, line in enumerate(lines):
        if template:
            gutter = template % (number := number + 1)
            if line.startswith(kept := separator if number % 10 else gutter.lstrip(" ")):
                lines[index] = gutter + line[len(kept) :]
                continue
        number, template, separator = run[2:] if (run := _run_from(lines, index)) else (0, "", "")
    return before + "\n".join(lines)


def file_lines(lines: list[str]) -> tuple[list[str], list[int]]:
    """Each line as the file has it, and its number there, which is 0 for a line that has none."""
    contents, numbers = list(lines), [0] * len(lines)
    for run in numbered_runs(lines):
        texts = [line.partition(run.separator)[2] for line in lines[run.start : run.stop]]
        # Some tools put a space after a colon or a bar.
        if run.separator in ":|" and all(text[:1] in " \r" for text in texts):
            texts = [text.removeprefix(" ") for text in texts]
        contents[run.start : run.stop] = texts
        numbers[run.start : run.stop] = range(run.number, run.number + len(texts))
    return contents, numbers
