from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

from pydantic import PositiveInt, model_validator

from proxy.calls import Source
from proxy.components.base import Declined, Proposal, Reviser, Rewrite, ThreadView
from proxy.components.selection.aging import NOTE_TOKENS, older_than, removable
from proxy.components.text import outline
from proxy.components.text.framing import unframe
from proxy.components.text.lines import span, way_back
from proxy.components.text.numbering import file_lines, renumbered
from proxy.outputs import ToolOutput
from proxy.tokens import estimate_tokens

# Parsing is not linear on all broken code.
_LARGEST = 128_000
_FENCE = "```"


class Skeleton(Reviser):
    """Removes the bodies of functions from superseded file reads and old fenced code. Needs the extra `skeleton`."""

    name = "skeleton"
    loses = "Function bodies in all but the newest read of a file, which can mislead an edit."
    gates = {
        "not_a_code_dump": "No earlier output was source code that it can parse",
        "newest_read_of_path": "It was the newest read of that file",
        "dump_not_reducible": "Leaving out the function bodies saved too little",
    }

    min_tokens: PositiveInt = 80
    """Smaller outputs stay."""
    cold_cache: bool = False
    """Act at once when the cache has surely expired."""

    @model_validator(mode="before")
    @classmethod
    def _installed(cls, options: object) -> object:
        if not outline.is_installed():
            raise ValueError("needs tree-sitter: install context-guru[skeleton]")
        return options

    def propose(self, thread: ThreadView) -> Sequence[Proposal] | Declined:
        newest = {output.call.path: output.place for output in thread.outputs if output.call.source is Source.FILE_READ}
        proposals, gate = [], "not_a_code_dump"
        for output in removable(older_than(0, thread.outputs), self.min_tokens):
            is_read = output.call.source is Source.FILE_READ
            language = output.call.path.rpartition(".")[2].lower() if is_read else ""
            if not (language in outline.LANGUAGES if is_read else _FENCE in output.text):
                continue
            if is_read and newest[output.call.path] == output.place:
                gate = "newest_read_of_path"
            elif (text := _skeleton_of(output, language)) and estimate_tokens(text) + NOTE_TOKENS < output.tokens:
                proposals.append(Proposal(output, estimate_tokens(text) + NOTE_TOKENS, partial(_written, text)))
            else:
                gate = "dump_not_reducible"
        return proposals or Declined(gate)


def _written(text: str, marker: str) -> Rewrite:
    framed = unframe(text)
    return Rewrite(framed.around(f"{framed.body}\n[Function bodies left out; {way_back(marker)}]"))


def _skeleton_of(output: ToolOutput, language: str) -> str:
    return _skeleton(output.text, language, output.call.numbers_lines) if len(output.text) <= _LARGEST else ""


@lru_cache(maxsize=128)
def _skeleton(text: str, language: str, numbered: bool) -> str:
    """Of the whole text if its language is given, or else of its fenced code. Empty if there is no body."""
    framed = unframe(renumbered(text))
    lines = framed.body.split("\n")
    contents, numbers = file_lines(lines) if numbered else (lines, [0] * len(lines))
    if numbered:
        contents = [line if number else "" for line, number in zip(contents, numbers, strict=True)]
    kept, done = [], 0
    for block, tag in [(range(len(lines)), language)] if language else _fenced(lines):
        for body in outline.bodies(contents[block.start : block.stop], tag):
            start, stop = block.start + body.start, block.start + body.stop
            gap = span("line", numbers[start], numbers[stop - 1]) if numbers[start] else f"{len(body)} lines"
            kept += [*lines[done:start], f"[{gap} left out]"]
            done = stop
    return framed.around("\n".join(kept + lines[done:])) if kept else ""


def _fenced(lines: list[str]) -> Iterator[tuple[range, str]]:
    fences = [index for index, line in enumerate(lines) if line.startswith(_FENCE)]
    for opening, closing in zip(fences[::2], fences[1::2], strict=False):
        if (tag := lines[opening].strip("` \r").lower()) in outline.LANGUAGES:
            yield range(opening + 1, closing), tag
