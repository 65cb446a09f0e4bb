import re
from collections.abc import Iterator
from itertools import groupby

from pydantic import NonNegativeInt

from proxy.components.base import Declined, Reducer, Rewrite, ThreadView
from proxy.components.text.framing import unframe
from proxy.components.text.json_text import is_json_shaped
from proxy.components.text.lines import has_too_many_lines, holds_diff, is_alarming, way_back
from proxy.components.text.terminal import without_escapes
from proxy.components.toon import is_table
from proxy.outputs import ToolOutput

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
_TAG_CHARACTERS = 24
_LEAST_GAIN = 60


class LineCap(Reducer):
    """Counts a line that is repeated back to back, and cuts the middle from long lines that name no path."""

    name = "linecap"
    loses = "The middle of a very long line."
    gates = {"no_long_or_repeated_lines": "No line was very long or repeated"}

    max_line_chars: NonNegativeInt = 500
    """Longer lines are shortened; 0 shortens none."""
    min_size: NonNegativeInt = 400
    """Outputs of fewer characters are left alone."""

    def reduce(self, output: ToolOutput, thread: ThreadView) -> Rewrite | Declined:
        if len(output.text) < self.min_size:
            return Declined("below_min_size")
        if has_too_many_lines(output.text):
            return Declined("over_max_lines")
        framed = unframe(output.text)
        body = framed.body
        if output.call.picks_lines or is_json_shaped(body) or is_table(body) or holds_diff(without_escapes(body)):
            return Declined("no_long_or_repeated_lines")
        lines = list(_counted(body.split("\n")))
        # Beside a failure, any line may hold its cause.
        if self.max_line_chars and not (output.is_error or framed.failed or is_alarming(body)):
            lines = list(map(self._shortened, lines))
        text = "\n".join(lines)
        if text == body:
            return Declined("no_long_or_repeated_lines")
        text += f"\n[(xN) counts a line's repeats, … marks a cut; {way_back(output.marker)}]"
        return Rewrite(framed.around(text)) if len(body) - len(text) >= _LEAST_GAIN else Declined("marker_no_win")

    def _shortened(self, line: str) -> str:
        missing, half = len(line) - self.max_line_chars, self.max_line_chars // 2
        # Carriage returns may part records, which makes it many short lines.
        if missing <= _TAG_CHARACTERS or "\r" in line[:-1] or is_json_shaped(line) or _WORTH_ITS_LENGTH.search(line):
            return line
        return f"{line[:half]}… [{missing} characters] …{line[half + missing :]}"


def _counted(lines: list[str]) -> Iterator[str]:
    for line, group in groupby(lines):
        run, text = list(group), line.rstrip("\r")
        if len(run) > 1 and len(text.strip()) >= _SHORTEST_FOLDED:
            yield f"{text} (x{len(run)}){line[len(text) :]}"
        else:
            yield from run
