import re
from collections.abc import Iterator
from itertools import groupby

from pydantic import NonNegativeInt

from proxy.components.base import Declined, Offload, Reducer, Rewrite, ThreadView, ToolOutput
from proxy.components.selection.trigger import Trigger
from proxy.components.text.framing import unframe
from proxy.components.text.json_text import is_json_shaped
from proxy.components.text.lines import has_too_many_lines, holds_diff, is_alarming, way_back
from proxy.components.text.terminal import without_escapes
from proxy.components.toon import is_table

_PROGRESS = re.compile(
    r"""
    \s*+(?:[⠁-⣿]\ | [━█▓▒░╸╺]{8}.*\d | (?:remote:\ )?(?:\w++\ (?:objects|deltas|files)):\ ++\d++%)
    | .{0,60}?(?:\d%\||\[[=\#]++>?[ .-]*+\]\ *+\d)
    | \W{0,4}(?i:downloading|uploading|progress|fetching|extracting|transferring|\(?reading\ database)\b.*\d\ ?%
    """,
    re.VERBOSE,
)
_LONGEST_BLOCK = 12
_LEAST_GAIN = 60
"""Characters that a note must save to be worth reading."""


class Extract(Reducer, Offload):
    """Removes terminal noise, progress lines, runs of blank lines, and a block of lines repeated back to back."""

    name = "extract"
    loses = "All but the last of a run of progress lines; repeats, which are counted instead."

    min_tokens: NonNegativeInt = 300
    """Smaller outputs are left alone."""
    trigger: Trigger = Trigger()
    """Further conditions on the size of the request and the output."""

    def reduce(self, output: ToolOutput, thread: ThreadView) -> Rewrite | Declined:
        if output.tokens < max(self.min_tokens, self.trigger.output_floor(thread)):
            return Declined("below_output_floor")
        if not self.trigger.fires(thread, output):
            return Declined("request_trigger_not_fired")
        if has_too_many_lines(output.text):
            return Declined("over_max_lines")
        framed = unframe(output.text)
        body = framed.body
        if output.call.quotes_files or holds_diff(body) or is_json_shaped(body) or is_table(body):
            return Declined("no_obvious_noise")
        lines = without_escapes(body).split("\n")
        text = "\n".join(_without_repeats(list(_without_noise(lines))))
        if text == body:
            return Declined("no_obvious_noise")
        text += f"\n[Noise left out; {way_back(output.marker)}]"
        return Rewrite(framed.around(text)) if len(body) - len(text) >= _LEAST_GAIN else Declined("marker_no_win")


def _kind(line: str) -> str:
    if not line.strip():
        return "blank"
    return "progress" if _PROGRESS.match(line) and not is_alarming(line) else "content"


def _without_noise(lines: list[str]) -> Iterator[str]:
    for kind, group in groupby(lines, _kind):
        *earlier, last = group
        if kind == "content" or (kind == "progress" and sum(map(len, earlier)) < _LEAST_GAIN):
            yield from earlier
        elif kind == "progress":
            yield f"[{len(earlier)} progress lines left out]"
        yield last


def _without_repeats(lines: list[str]) -> Iterator[str]:
    at = 0
    while at < len(lines):
        size, repeats = _repetition(lines, at)
        block = lines[at : at + size]
        if repeats and repeats * (sum(map(len, block)) + size) >= _LEAST_GAIN:
            yield from block
            yield f"[the {f'{size} lines' if size > 1 else 'line'} above, {repeats + 1} times in all]"
            at += size * (repeats + 1)
        else:
            yield lines[at]
            at += 1


def _repetition(lines: list[str], at: int) -> tuple[int, int]:
    """The size of the block at `at` whose repeats cover most lines, and how often it repeats."""
    best = (1, 0)
    following = lines[at + 1 : at + 1 + _LONGEST_BLOCK]
    if lines[at] not in following:
        return best
    for size, line in enumerate(following, 1):
        if line == lines[at] and size > best[0] * best[1]:
            block, end = lines[at : at + size], at + size
            while lines[end : end + size] == block:
                end += size
            if end - at - size > best[0] * best[1]:
                best = (size, (end - at) // size - 1)
    return best
