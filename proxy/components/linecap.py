import re
from collections import Counter
from collections.abc import Iterator

from pydantic import NonNegativeInt

from proxy.components.base import Declined, Offload, Reducer, Rewrite, ThreadView, ToolOutput
from proxy.components.text.framing import unframe
from proxy.components.text.json_text import is_json_shaped
from proxy.components.text.lines import has_too_many_lines, holds_diff, is_alarming, way_back
from proxy.components.toon import is_table

_WORTH_ITS_LENGTH = re.compile(
    r"""
    ^(?:[-+]|@@|\s*+(?:at|File)\ |E\ )          # diff marks, stack frames, pytest's explanations
    | [/\\][\w.-]{1,80}+(?<=\w)[/\\][\w.-]{1,80}\.[A-Za-z] | (?<![\w/+])\.{0,2}/[\w.-]{1,80}+/
    | [/\\][\w-]{1,80}+\.[A-Za-z] | \.[A-Za-z]{1,5}+[:(]\d | ^\d++: | ://
    | \b(?:PASS(?:ED)?|ok|passed)\b | <<cg:
    """,
    re.VERBOSE,
)
_SHORTEST_FOLDED = 8
_SPARED_AT_EACH_END = 3
_TAG_CHARACTERS = 24
_LEAST_GAIN = 60


class LineCap(Reducer, Offload):
    """Folds scattered repeats of a line into the first, and shortens long lines that name no path or failure."""

    name = "linecap"
    loses = "The places where a line was repeated, and the end of a very long line."

    max_line_chars: NonNegativeInt = 500
    """Longer lines are shortened; 0 shortens none."""
    collapse_duplicate_lines: bool = True
    """Fold repeated lines."""
    min_size: NonNegativeInt = 400
    """Outputs of fewer characters are left alone."""

    def reduce(self, output: ToolOutput, thread: ThreadView) -> Rewrite | Declined:
        if len(output.text) < self.min_size:
            return Declined("below_min_size")
        if has_too_many_lines(output.text):
            return Declined("over_max_lines")
        framed = unframe(output.text)
        body = framed.body
        if is_json_shaped(body) or is_table(body) or holds_diff(body):
            return Declined("no_long_or_repeated_lines")
        lines = body.split("\n")
        folds = self.collapse_duplicate_lines and not output.call.quotes_files
        counted = _counted(lines) if folds else ((line, 1) for line in lines)
        text = "\n".join(self._written(line, count) for line, count in counted)
        if text == body:
            return Declined("no_long_or_repeated_lines")
        text += f"\n[(xN) counts a line's repeats, … marks a cut; {way_back(output.marker)}]"
        return Rewrite(framed.around(text)) if len(body) - len(text) >= _LEAST_GAIN else Declined("marker_no_win")

    def _written(self, line: str, count: int) -> str:
        limit = self.max_line_chars
        if limit and len(line) > limit + _TAG_CHARACTERS and not _is_worth_its_length(line):
            line = f"{line[:limit]}… [+{len(line) - limit} characters]"
        if count == 1:
            return line
        text = line.rstrip("\r")
        return f"{text} (x{count}){line[len(text) :]}"


def _is_worth_its_length(line: str) -> bool:
    return bool(is_json_shaped(line) or _WORTH_ITS_LENGTH.search(line) or is_alarming(line))


def _counted(lines: list[str]) -> Iterator[tuple[str, int]]:
    inner = range(_SPARED_AT_EACH_END, len(lines) - _SPARED_AT_EACH_END)
    counts = Counter(line for line in lines[inner.start : max(inner.stop, 0)] if len(line.strip()) >= _SHORTEST_FOLDED)
    for index, line in enumerate(lines):
        # A line that ends in a colon or a slash is a heading, and what follows it depends on it.
        if index not in inner or line not in counts or line.endswith((":", "/", "\\")):
            yield line, 1
        elif count := counts[line]:
            counts[line] = 0
            yield line, count
