"""Cuts a text down to its two ends, its outline and its failures, with a note at each gap."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate, pairwise

from proxy.components.text.failures import failure_lines, sample, suspect_lines
from proxy.components.text.json_excerpt import json_excerpt
from proxy.components.text.json_text import is_json_shaped, minified
from proxy.components.text.lines import span
from proxy.components.text.sections import Sections

_LONGEST_LINE = 400
"""Of those between the two ends."""
_SHORTEST_GAP = 60
"""Fewer characters are not worth a note."""
_ENVELOPE = re.compile(r'\[?\{.{0,300}?"(?:output|stdout)": ?"')


@dataclass(kw_only=True)
class Cut:
    """One output's cut. A string in JSON and a line of JSON are cut by the same rules."""

    head_lines: int
    tail_lines: int
    is_search: bool
    way_back: str
    """Goes into the first note."""

    def of(self, text: str, room: int, first_line: int | None = 1) -> str:
        """`room` is for the two ends, in characters. With no `first_line` the notes only count their lines."""
        if is_json_shaped(text) and (document := minified(text)):
            return json_excerpt(document, room, cut=self.of, note=self._note)
        lines = text.split("\n")
        if len(lines) == 1:
            return self._clipped(text, room)
        sections = Sections(lines, is_search=self.is_search)
        ends = self._ends(lines, room)
        envelopes = {index for index, line in enumerate(lines) if _ENVELOPE.match(line)}
        shown = ends | envelopes | sections.outline | failure_lines(sections)
        suspects = {} if self.is_search else suspect_lines(sections)
        shown.update(sample({at: word for at, word in suspects.items() if at not in shown}, sections.lines))
        shown.update(list(sections.headings(shown)))
        written = []
        for above, index in pairwise([-1, *sorted(shown), len(lines)]):
            gap = range(above + 1, index)
            if sum(len(lines[at]) + 1 for at in gap) < _SHORTEST_GAP:
                written += lines[gap.start : gap.stop]
            else:
                written.append(self._note(_place(gap, first_line), _contents(gap, sections, suspects)))
            if index in envelopes:
                written.append(self._shortened(lines[index], room))
            elif index < len(lines):
                written.append(self._shortened(lines[index], max(room // 2 if index in ends else 0, _LONGEST_LINE)))
        return "\n".join(written)

    def _ends(self, lines: list[str], room: int) -> set[int]:
        """The first and last lines, as many as are wanted and fit; one at least."""
        indexes, wanted = range(len(lines)), self.head_lines + self.tail_lines
        ends = [indexes[: self.head_lines], indexes[::-1][: self.tail_lines]]
        if sum(len(lines[index]) + 1 for index in {*ends[0], *ends[1]}) <= room:
            return {*ends[0], *ends[1]}
        return {
            index
            for end, count in zip(ends, (self.head_lines, self.tail_lines), strict=True)
            for index, size in zip(end, accumulate(len(lines[index]) + 1 for index in end), strict=True)
            if index == end[0] or size <= room * count // wanted
        }

    def _shortened(self, line: str, room: int) -> str:
        return line if len(line) <= room else self.of(line, room)

    def _clipped(self, line: str, room: int) -> str:
        if (missing := len(line) - room // 2 * 2) < _SHORTEST_GAP:
            return line
        return line[: room // 2] + self._note(f"{missing} characters") + line[room // 2 + missing :]

    def _note(self, what: str, contents: str = "") -> str:
        ending, self.way_back = self.way_back and f"; {self.way_back}", ""
        return f"[{what} left out{contents}{ending}]"


def _place(gap: range, first_line: int | None) -> str:
    if first_line is None:
        return "1 line" if len(gap) == 1 else f"{len(gap)} lines"
    return span("line", first_line + gap[0], first_line + gap[-1])


def _contents(gap: range, sections: Sections, suspects: dict[int, str]) -> str:
    said = ""
    if count := sum(index in suspects for index in gap):
        said += f", {count} of which may report a failure"
    if files := Counter(sections.files[index] for index in gap if index in sections.files):
        said += "; by file: " + ", ".join(f"{path} ({count})" for path, count in files.items())
    return said
