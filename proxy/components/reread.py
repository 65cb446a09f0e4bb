from collections.abc import Iterator
from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from proxy.components.base import Declined, Offload, Reducer, Rewrite, ThreadView, ToolOutput, estimate_tokens
from proxy.components.calls import Source
from proxy.components.text.framing import unframe
from proxy.components.text.lines import has_too_many_lines, is_alarming, span
from proxy.components.text.numbering import file_lines
from proxy.components.text.overlap import SHORTEST_OVERLAP, Overlap, overlaps, repeats

_POINTER = "same as "
_ASKED_AGAIN_WITHIN = 2
_LONGEST_QUOTE = 40
_SHORTEST_REPEAT = 8

Pointer = tuple[range, str]


class Reread(Reducer, Offload):
    """Replaces a long run of lines with a pointer to where the thread already shows them."""

    name = "reread"
    loses = "A second copy of lines that were in view when they came again."
    takes_file_reads = True

    min_lines: Annotated[int, Field(ge=SHORTEST_OVERLAP)] = 5
    """Shorter runs stay."""
    min_tokens: PositiveInt = 35
    """Smaller runs stay."""
    min_saved_tokens: NonNegativeInt = 105
    """An output is left alone unless more than this is saved."""
    within_file: bool = True
    """Also point to 8 or more lines higher up in the same numbered read."""

    def reduce(self, output: ToolOutput, thread: ThreadView) -> Rewrite | Declined:
        if output.tokens < self.min_tokens:
            return Declined("below_min_tokens")
        is_read = output.call.source is Source.FILE_READ
        if is_read and output.is_error:
            return Declined("failed_read")
        if is_read and _asked_again(output, thread):
            return Declined("asked_again")
        if has_too_many_lines(output.text):
            return Declined("over_max_lines")
        framed = unframe(output.text)
        lines = framed.body.split("\n")
        contents, numbers = file_lines(lines) if output.call.numbers_lines else (lines, [0] * len(lines))
        pointers = list(self._to_earlier_texts(contents, numbers, output, thread))
        if is_read and self.within_file:
            pointers += self._to_lines_above(contents, numbers, pointers)
        kept: list[str] = []
        done, marker = 0, output.marker
        for run, pointer in sorted(pointers, key=lambda found: found[0].start):
            kept += [*lines[done : run.start], f"{pointer} {marker}".rstrip()]
            done, marker = run.stop, ""
        if not done:
            return Declined("no_lines_in_view")
        text = framed.around("\n".join(kept + lines[done:]))
        if output.tokens - estimate_tokens(text) <= self.min_saved_tokens:
            return Declined("marker_no_win")
        return Rewrite(text)

    def _to_earlier_texts(
        self, contents: list[str], numbers: list[int], output: ToolOutput, thread: ThreadView
    ) -> Iterator[Pointer]:
        sources = [text for text in (*thread.inputs, *thread.outputs) if text.tokens >= self.min_tokens]
        is_report = not (output.call.source is Source.FILE_READ or output.call.quotes_files)
        for overlap in overlaps(contents, sources, self.min_lines):
            run = slice(overlap.start, overlap.stop)
            shared = "\n".join(contents[run])
            if estimate_tokens(shared) < self.min_tokens or (is_report and is_alarming(shared)):
                continue
            if len(pointer := _pointer(overlap, contents[run], numbers[run], output)) < len(shared):
                yield range(overlap.start, overlap.stop), pointer

    def _to_lines_above(self, contents: list[str], numbers: list[int], pointers: list[Pointer]) -> list[Pointer]:
        gone = {index for run, _ in pointers for index in run}
        shown = [bool(number) and index not in gone for index, number in enumerate(numbers)]
        found = []
        for run, source in repeats(contents, shown, max(self.min_lines, _SHORTEST_REPEAT)):
            these, those = (span("line", numbers[at], numbers[at + len(run) - 1]) for at in (run.start, source))
            if estimate_tokens("\n".join(contents[run.start : run.stop])) >= self.min_tokens:
                found.append((run, f"[{these}: {_POINTER}{those} above]"))
        return found


def _asked_again(output: ToolOutput, thread: ThreadView) -> bool:
    """A model that answers a pointer by repeating its call wants the lines themselves."""
    return any(
        earlier.call.input == output.call.input and f": {_POINTER}" in earlier.text and earlier.text != earlier.original
        for earlier in thread.outputs[-_ASKED_AGAIN_WITHIN:]
    )


def _pointer(overlap: Overlap, contents: list[str], numbers: list[int], output: ToolOutput) -> str:
    count, call, first = len(contents), overlap.source.call, overlap.source_number
    these = span("line", numbers[0], numbers[-1]) if numbers[0] and numbers[-1] else f"{count} lines"
    those = f"{span('line', first, first + count - 1)} of " if first and first != numbers[0] else ""
    same_file = call.path and call.path == output.call.path and not call.command
    source = f"{call.name} of this file" if same_file else call.label or "call"
    # The thread may hold several versions of the file; the opening words tell which is meant.
    opening = next((line.strip() for line in contents if any(map(str.isalnum, line))), "")
    return f"[{these}: {_POINTER}{those}the earlier {source}, from `{opening[:_LONGEST_QUOTE]}`]"
