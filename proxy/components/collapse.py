from itertools import pairwise
from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from proxy.components.base import CHARACTERS_PER_TOKEN, Declined, Offload, Reducer, Rewrite, ThreadView, ToolOutput
from proxy.components.searchfold import heading_above
from proxy.components.text.framing import Framed, unframe
from proxy.components.text.json_excerpt import json_excerpt
from proxy.components.text.json_text import is_json_shaped, minified
from proxy.components.text.lines import alarming_lines, span, way_back

_FEWEST_CHARACTERS = 200
_NOTE_CHARACTERS = 160
_ALARMS_AT_EACH_END = 6
_LONGEST_ALARM = 400


class Collapse(Reducer, Offload):
    """Keeps the start and the end of an oversized output, and the lines between that report a failure."""

    name = "collapse"
    loses = "The middle of a very long output."

    max_tokens: PositiveInt = 2000
    """Larger outputs are cut."""
    max_frac: Annotated[float, Field(gt=0, le=1)] | None = None
    """The same limit as a share of the context window. It wins when the window is known."""
    head_lines: NonNegativeInt = 20
    """Lines kept at the start."""
    tail_lines: NonNegativeInt = 20
    """Lines kept at the end."""
    window_tokens: PositiveInt | None = None
    """What is kept of JSON, or of an output with very long lines. Unset: as much as the limit."""
    cold_cache: bool = True
    """Has no effect, since an output is cut before it is first sent."""

    def reduce(self, output: ToolOutput, thread: ThreadView) -> Rewrite | Declined:
        limit = int(self.max_frac * thread.window) if self.max_frac and thread.window else self.max_tokens
        if output.tokens <= limit:
            return Declined("below_max_tokens")
        framed, room = unframe(output.text), max(limit * CHARACTERS_PER_TOKEN, _FEWEST_CHARACTERS)
        body = framed.body
        if len(body) <= room:
            return Declined("too_few_lines_and_chars")
        window = min(room, max((self.window_tokens or limit) * CHARACTERS_PER_TOKEN, _FEWEST_CHARACTERS))
        if is_json_shaped(body) and (document := minified(body)):
            text, event = json_excerpt(document, window, way_back(output.marker)), "json_excerpt"
        else:
            text, event = self._by_lines(framed, output), ""
            if len(text) > min(len(body) // 2, room):
                text, event = self._by_characters(framed, output, window), "char_window"
        return Rewrite(framed.around(text), event) if len(text) < len(body) else Declined("marker_no_win")

    def _by_lines(self, framed: Framed, output: ToolOutput) -> str:
        lines = framed.body.split("\n")
        middle = range(self.head_lines, len(lines) - self.tail_lines)
        if not middle:
            return framed.body
        alarms, unshown = ([], 0) if output.call.quotes_files else _alarms(lines, middle)
        # Line numbers would mislead once an earlier component has added or removed lines.
        renumbered = bool(output.original) and output.original.count("\n") != output.text.count("\n")
        ending = (
            f", {unshown} more of them like the failures shown" if unshown else ""
        ) + f"; {way_back(output.marker)}"
        kept = lines[: middle.start]
        for above, below in pairwise([middle.start - 1, *alarms, middle.stop]):
            if below - above > 1:
                gap = span("line", framed.first_line + above + 1, framed.first_line + below - 1)
                kept.append(f"[{f'{below - above - 1} lines' if renumbered else gap} left out{ending}]")
                kept += heading_above(lines, below, above) if renumbered else []
                ending = ""
            kept += [_clipped(lines[below])] if below in middle else []
        return "\n".join(kept + lines[middle.stop :])

    def _by_characters(self, framed: Framed, output: ToolOutput, room: int) -> str:
        body, kept = framed.body, max(room - _NOTE_CHARACTERS, _FEWEST_CHARACTERS)
        lines = body.split("\n")
        found = [] if output.call.quotes_files else _alarms(lines, range(len(lines)))[0]
        alarms = [lines[index] for index in found if len(lines[index]) <= _LONGEST_ALARM]
        kept = max(kept - sum(map(len, alarms)), _FEWEST_CHARACTERS)
        ends = self.head_lines + self.tail_lines
        start = kept * self.head_lines // ends if ends else kept // 2
        stop = len(body) - (kept - start)
        # Whole lines, unless that would give up more than half of an end.
        if (at := body.rfind("\n", start // 2, start + 1)) >= 0:
            start = at
        if (at := body.find("\n", stop - 1, (stop + len(body)) // 2)) >= 0:
            stop = at + 1
        head, tail = body[:start], body[stop:]
        alarms = [line for line in alarms if line not in head and line not in tail]
        gap = span("character", len(framed.opening) + start + 1, len(framed.opening) + stop)
        note = f"[{gap} left out{' but for the failures below' if alarms else ''}; {way_back(output.marker)}]"
        return "\n".join([head, note, *alarms, *(["[end of the gap]"] if alarms else []), tail])


def _alarms(lines: list[str], among: range) -> tuple[list[int], int]:
    """The first and last distinct lines that report a failure, and how many others there are."""
    distinct: dict[str, int] = {}
    for offset in alarming_lines("\n".join(lines[among.start : among.stop])):
        distinct.setdefault(lines[among.start + offset], among.start + offset)
    found = list(distinct.values())
    shown = sorted({*found[:_ALARMS_AT_EACH_END], *found[-_ALARMS_AT_EACH_END:]})
    return shown, len(found) - len(shown)


def _clipped(line: str) -> str:
    return (
        line if len(line) <= _LONGEST_ALARM else f"{line[:_LONGEST_ALARM]}… [+{len(line) - _LONGEST_ALARM} characters]"
    )
