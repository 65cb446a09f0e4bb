from collections.abc import Iterator, Sequence
from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from proxy.calls import Call, Source
from proxy.components.base import Declined, Reducer, Rewrite, ThreadView
from proxy.components.text.framing import unframe
from proxy.components.text.lines import has_too_many_lines, is_alarming, span
from proxy.components.text.numbering import file_lines
from proxy.components.text.overlap import SHORTEST_OVERLAP, Overlap, overlaps
from proxy.components.text.pointers import earlier_call, is_same_result, part_of_output
from proxy.components.text.sections import Sections
from proxy.outputs import ToolOutput
from proxy.tokens import estimate_tokens

_POINTER = "same as "
_ASKED_AGAIN_WITHIN = 2
_LONGEST_QUOTE = 40
_MOST_LINES_SKIPPED = 10
_WRITING_ARGUMENTS = frozenset({"content", "file_text", "new_string", "newString", "new_str", "edits"})


class Reread(Reducer):
    """Replaces a long run of lines with a pointer to where the thread already shows them."""

    name = "reread"
    loses = "A second copy of lines that were in view when they came again."
    gates = {
        "failed_read": "The read had failed",
        "asked_again": "The agent asked for the same lines again, so it got them whole",
        "first_read": "The file had not been read before",
        "no_lines_in_view": "No long stretch of it was already in view",
    }
    takes_file_reads = True

    min_lines: Annotated[int, Field(ge=SHORTEST_OVERLAP)] = 5
    """Shorter runs stay."""
    min_tokens: PositiveInt = 35
    """Smaller runs stay."""
    min_saved_tokens: NonNegativeInt = 105
    """An output is left alone unless more than this is saved."""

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
        outputs = thread.outputs
        if is_read and not (_writes(output.call) or any(_has_read(earlier, output.call) for earlier in outputs)):
            return Declined("first_read")
        sources = [text for text in (*thread.inputs, *outputs) if text.tokens >= self.min_tokens]
        if is_read:
            sources = [text for text in sources if _same_file(text.call, output.call)]
        framed = unframe(output.text)
        lines = framed.body.split("\n")
        kept: list[str] = []
        done, marker = 0, output.marker
        for run, pointer in self._pointers(lines, output, sources, outputs):
            kept += [*lines[done : run.start], f"{pointer} {marker}".rstrip()]
            done, marker = run.stop, ""
        if not done:
            return Declined("no_lines_in_view")
        text = framed.around("\n".join(kept + lines[done:]))
        if output.tokens - estimate_tokens(text) <= self.min_saved_tokens:
            return Declined("marker_no_win")
        return Rewrite(text)

    def _pointers(
        self, lines: list[str], output: ToolOutput, sources: list[ToolOutput], outputs: Sequence[ToolOutput]
    ) -> Iterator[tuple[slice, str]]:
        call = output.call
        contents, numbers = file_lines(lines) if call.numbers_lines else (lines, [0] * len(lines))
        is_read = call.source is Source.FILE_READ
        found = list(overlaps(contents, sources, self.min_lines))
        if found and not is_read:
            found = list(overlaps(_without_outline(contents, call), sources, self.min_lines))
        if is_read and not _writes(call):
            places = {overlap.source.place: overlap.source for overlap in found}
            others = {place for place, text in places.items() if _is_other_page(text, call, contents, numbers)}
            found = [overlap for overlap in found if overlap.source.place not in others]
        for whole in found:
            if not (overlap := _findable(whole, contents)) or is_same_result(overlap.source, output):
                continue
            run = slice(overlap.start, overlap.stop)
            shared = "\n".join(contents[run])
            if estimate_tokens(shared) < self.min_tokens or (
                not (is_read or call.quotes_files) and is_alarming(shared)
            ):
                continue
            source = _source(overlap.source, call, outputs)
            if source and len(pointer := _pointer(overlap, source, contents[run], numbers[run])) < len(shared):
                yield run, pointer


def _writes(call: Call) -> bool:
    """An editor answers with the lines around its change, which is no reading of the file."""
    return not _WRITING_ARGUMENTS.isdisjoint(call.input)


def _has_read(earlier: ToolOutput, call: Call) -> bool:
    is_read = earlier.call.source is Source.FILE_READ and not earlier.is_error
    return is_read and _same_file(earlier.call, call) and not _writes(earlier.call)


def _is_other_page(earlier: ToolOutput, call: Call, contents: list[str], numbers: list[int]) -> bool:
    """Whether it is a read of another part of the file, so that what the two share is the file repeating itself."""
    if earlier.call.source is not Source.FILE_READ or _writes(earlier.call) or earlier.call.input == call.input:
        return False
    lines = unframe(earlier.original or earlier.text).body.split("\n")
    their_contents, their_numbers = file_lines(lines) if earlier.call.numbers_lines else (lines, [])
    if any(numbers) and any(their_numbers):
        return set(filter(None, numbers)).isdisjoint(their_numbers)
    # Of two ranges that overlap, one begins inside the other, and one ends inside the other.
    return not (_has_an_end_in(contents, their_contents) or _has_an_end_in(their_contents, contents))


def _has_an_end_in(lines: list[str], other: list[str]) -> bool:
    text = "\n".join(other)
    return any("\n".join(end) in text for end in (lines[:SHORTEST_OVERLAP], lines[-SHORTEST_OVERLAP:]))


def _same_file(one: Call, other: Call) -> bool:
    """One path may be relative. Of a command that prints several files, only a repeat counts."""
    if not (one.path and other.path):
        alike = one.path == other.path and one.source is other.source
        return alike and (one.input == other.input or bool(one.command and one.command == other.command))
    shorter, longer = sorted((f"/{call.path.removeprefix('./').lstrip('/')}" for call in (one, other)), key=len)
    return longer.endswith(shorter)


def _without_outline(lines: list[str], call: Call) -> list[str]:
    """Headings and the notes of a cut match no line, so they stay, and what follows a pointer is under its own."""
    sections = Sections(lines, is_search=call.quotes_files)
    stays = (
        index in sections.outline or sections.is_heading(index) or (line.startswith("[") and " left out" in line)
        for index, line in enumerate(lines)
    )
    return [f"{line}\n" if stay else line for line, stay in zip(lines, stays, strict=True)]


def _findable(overlap: Overlap, lines: list[str]) -> Overlap | None:
    """In a source without line numbers, a run must open with words that stand there only once."""
    if overlap.source_number:
        return overlap
    for start in range(overlap.start, min(overlap.start + _MOST_LINES_SKIPPED, overlap.stop)):
        if (quote := _quote(lines[start])) and overlap.source.text.count(quote) == 1:
            return overlap._replace(start=start)
    return None


def _quote(line: str) -> str:
    return line.strip()[:_LONGEST_QUOTE] if any(map(str.isalnum, line)) else ""


def _source(text: ToolOutput, call: Call, outputs: Sequence[ToolOutput]) -> str:
    """Empty for an argument that lies too deep to be named, or whose call is not answered yet."""
    if any(text.place == output.place for output in outputs):
        return part_of_output(text, outputs) + earlier_call(text, call, outputs)
    key = next((key for key, value in text.call.input.items() if value == text.text), "")
    if key and (text.call.id, text.call.input) == (call.id, call.input):
        return f"the {key} of this call"
    is_answered = any(output.call.id == text.call.id and output.place > text.place for output in outputs)
    return f"the {key} of {earlier_call(text, call, outputs)}" if key and is_answered else ""


def _asked_again(output: ToolOutput, thread: ThreadView) -> bool:
    """A model that answers a pointer by repeating its call wants the lines themselves."""
    return any(
        earlier.noted(_holds_a_pointer) and earlier.call.input == output.call.input
        for earlier in thread.outputs[-_ASKED_AGAIN_WITHIN:]
    )


def _holds_a_pointer(text: str, original: str) -> bool:
    return f": {_POINTER}" in text and text != original


def _pointer(overlap: Overlap, source: str, contents: list[str], numbers: list[int]) -> str:
    count, first = len(contents), overlap.source_number
    these = span("line", numbers[0], numbers[-1]) if numbers[0] and numbers[-1] else f"{count} lines"
    those = f"{span('line', first, first + count - 1)} of " if first and first != numbers[0] else ""
    opening = next(filter(None, map(_quote, contents)), "")
    return f"[{these}: {_POINTER}{those}{source}, from `{opening}`]"
