"""Colour can be all that tells old from new, or a host that is down from one that is up, so most of it stays."""

import re
from collections.abc import Iterator
from itertools import pairwise

from pydantic import NonNegativeInt

from proxy.components.base import Declined, Reducer, Rewrite, ThreadView
from proxy.components.text.lines import has_too_many_lines, holds_diff
from proxy.components.text.terminal import PLAIN, Span, spans, without_escapes
from proxy.outputs import ToolOutput

_BOLD, _RED, _GREEN, _YELLOW, _CYAN = {"1"}, {"31", "91"}, {"32", "92"}, {"33", "93"}, {"36"}
_VERDICT = re.compile(
    r"""
    [\s\[(]*+(?:\d++\ )?
    (?:(?P<bad>fail(?:ed|ing|ure)?|(?:fatal\ )?errors?(?:\[\w++\])?|fatal|[✕✖✗✘])
      |(?P<good>pass(?:ed|ing)?|ok|success|done|compiling|checking|downloaded|finished|[✓✔])
      |(?P<doubtful>warn(?:ings?)?|skip(?:ped)?)
      |(?P<level>info|debug|trace|note))
    [\s\]):!]*+
    """,
    re.VERBOSE | re.IGNORECASE,
)
_COLOURS = {"bad": _RED, "good": _GREEN, "doubtful": _YELLOW, "level": {*_GREEN, *_CYAN, "34", "94", "96"}}
_SIGNS: dict[str, set[str]] = {"-": {"31"}, "+": {"32"}, " ": set(), "\\": set()}
_HUNK = re.compile(r"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_FILE_HEADER = re.compile(r"diff --git |index \w|--- |\+\+\+ |(?:new|deleted) file mode ")
_MOST_ESCAPES = 100_000


class TextClean(Reducer):
    """Removes colour where the text says the same: from verdicts such as `PASSED`, and from a diff with signs."""

    name = "textclean"
    gates = {"no_terminal_noise": "The output had no colour codes or redrawn lines"}

    min_tokens: NonNegativeInt = 50
    """Smaller outputs are left alone."""

    def reduce(self, output: ToolOutput, thread: ThreadView) -> Rewrite | Declined:
        if output.tokens < self.min_tokens:
            return Declined("below_min_tokens")
        if "\x1b" not in output.text:
            return Declined("no_terminal_noise")
        if has_too_many_lines(output.text) or output.text.count("\x1b") > _MOST_ESCAPES:
            return Declined("over_max_lines")
        lines = output.text.split("\n")
        parsed = list(_parsed(lines))
        if not (output.call.quotes_files or holds_diff(without_escapes(output.text))):
            needless = {at for at, line in enumerate(parsed) if line and _only_verdicts_are_coloured(line)}
        else:
            # A word diff of a list can pass for a diff with signs.
            needless = set() if "-word" in output.call.command else set(_lines_with_signs(parsed))
        text = "\n".join(_text(parsed[at]) if at in needless else line for at, line in enumerate(lines))
        return Rewrite(text) if text != output.text else Declined("content_would_change")


def _parsed(lines: list[str]) -> Iterator[list[Span]]:
    """Nothing for a line that is redrawn, or that shares a colour with its neighbour."""
    before = PLAIN
    for line in lines:
        found, after = spans(line, before)
        is_redrawn = "\r" in _text(found).rstrip("\r") or "\x1b" in _text(found)
        yield [] if before or after or is_redrawn else found
        before = after


def _text(line: list[Span]) -> str:
    return "".join(span.text for span in line)


def _only_verdicts_are_coloured(line: list[Span]) -> bool:
    if any(left.text[-1].isalnum() and right.text[0].isalnum() for left, right in pairwise(line)):
        return False
    return all(_is_verdict(span) for span in line if span.style)


def _is_verdict(span: Span) -> bool:
    verdict = _VERDICT.fullmatch(span.text)
    return verdict is not None and span.style - _BOLD <= _COLOURS[str(verdict.lastgroup)]


def _lines_with_signs(lines: list[list[Span]]) -> Iterator[int]:
    """The headers of a diff, and each hunk whose signs agree with its colours and its counts."""
    at = 0
    while at < len(lines):
        text, size = _text(lines[at]), 0
        if hunk := _HUNK.match(text):
            size = _hunk_size(lines, at, int(hunk[1] or 1), int(hunk[2] or 1))
        elif _FILE_HEADER.match(text) and all(span.style == _BOLD for span in lines[at]):
            size = 1
        yield from range(at, at + size)
        at += size or 1


def _hunk_size(lines: list[list[Span]], start: int, old: int, new: int) -> int:
    """With its header; 0 if it does not parse."""
    for at in range(start + 1, len(lines)):
        sign = _text(lines[at])[:1]
        if sign not in _SIGNS or any(span.style != _SIGNS[sign] for span in lines[at] if span.text.strip()):
            return 0
        old, new = old - (sign in " -"), new - (sign in " +")
        if old == new == 0:
            return at - start + 1
    return 0
