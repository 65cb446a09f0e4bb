from collections.abc import Iterator

from pydantic import NonNegativeInt

from proxy.components.base import Declined, Reducer, Rewrite, ThreadView
from proxy.components.text.framing import unframe
from proxy.components.text.json_text import is_json_shaped
from proxy.components.text.lines import MOST_LINES, has_too_many_lines, holds_diff, way_back
from proxy.components.text.progress import outdated
from proxy.components.text.terminal import without_escapes
from proxy.components.toon import is_table
from proxy.outputs import ToolOutput

_LONGEST_BLOCK = 12
_LEAST_GAIN = 60
"""Characters that a note must save to be worth reading."""


class Extract(Reducer):
    """Keeps the last drawing of a progress meter, and counts a block of lines that is repeated back to back."""

    name = "extract"
    loses = "The earlier drawings of a progress meter; repeats, which are counted instead."
    gates = {"no_obvious_noise": "The output had no progress meters or repeats"}

    min_tokens: NonNegativeInt = 300
    """Smaller outputs are left alone."""

    def reduce(self, output: ToolOutput, thread: ThreadView) -> Rewrite | Declined:
        if output.tokens < self.min_tokens:
            return Declined("below_output_floor")
        if has_too_many_lines(output.text) or output.text.count("\r") > MOST_LINES:
            return Declined("over_max_lines")
        framed = unframe(output.text)
        body = framed.body
        if output.call.quotes_files or holds_diff(without_escapes(body)) or is_json_shaped(body) or is_table(body):
            return Declined("no_obvious_noise")
        lines = ["\r".join(_without_progress(line.split("\r"))) if "\r" in line else line for line in body.split("\n")]
        text = "\n".join(lines if output.call.picks_lines else _without_repeats(_without_progress(lines)))
        if text == body:
            return Declined("no_obvious_noise")
        text += f"\n[Shortened as noted; {way_back(output.marker)}]"
        return Rewrite(framed.around(text)) if len(body) - len(text) >= _LEAST_GAIN else Declined("marker_no_win")


def _without_progress(drawings: list[str]) -> list[str]:
    kept, at = [], 0
    for run in outdated(drawings):
        kept += [*drawings[at : run.start], f"[{len(run)} progress lines left out]"]
        at = run.stop
    return kept + drawings[at:]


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
