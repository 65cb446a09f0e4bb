from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from proxy.components.base import CHARACTERS_PER_TOKEN, Declined, Offload, Reducer, Rewrite, ThreadView, ToolOutput
from proxy.components.framing import unframe
from proxy.components.lines import span, way_back


class Collapse(Reducer, Offload):
    """Keeps the start and the end of an oversized output."""

    name = "collapse"
    loses = "the middle of a long output"

    max_tokens: PositiveInt = 2000
    max_frac: Annotated[float, Field(gt=0, le=1)] | None = None
    head_lines: NonNegativeInt = 20
    tail_lines: NonNegativeInt = 20

    def reduce(self, output: ToolOutput, thread: ThreadView) -> Rewrite | Declined:
        limit = int(self.max_frac * thread.window) if self.max_frac and thread.window else self.max_tokens
        if output.tokens <= limit:
            return Declined("below_max_tokens")
        framed = unframe(output.text)
        lines = framed.body.split("\n")
        stop = len(lines) - self.tail_lines
        if stop <= self.head_lines or len(framed.body) <= limit * CHARACTERS_PER_TOKEN:
            return Declined("too_few_lines_and_chars")
        gap = span("line", framed.first_line + self.head_lines, framed.first_line + stop - 1)
        note = f"[{gap} left out; {way_back(output.marker)}]"
        return Rewrite(framed.around("\n".join([*lines[: self.head_lines], note, *lines[stop:]])))
