from pydantic import NonNegativeInt

from proxy.components.base import Declined, Reducer, Rewrite, ThreadView
from proxy.components.text.lines import has_too_many_lines
from proxy.components.text.numbering import renumbered, thinned
from proxy.outputs import ToolOutput


class Gutter(Reducer):
    """Keeps a file read's line numbers on the first and every tenth line, and the file's own bytes on all."""

    name = "gutter"
    gates = {
        "not_a_numbered_read": "The output was not a file with line numbers",
        "below_min_lines": "The file had too few lines to be worth it",
    }
    takes_file_reads = True

    min_lines: NonNegativeInt = 10
    """Shorter reads keep every number."""

    def reduce(self, output: ToolOutput, thread: ThreadView) -> Rewrite | Declined:
        if not output.call.numbers_lines:
            return Declined("not_a_numbered_read")
        if output.text.count("\n") + 1 < self.min_lines:
            return Declined("below_min_lines")
        if has_too_many_lines(output.text):
            return Declined("over_max_lines")
        text = thinned(output.text)
        if text == output.text:
            return Declined("not_a_numbered_read")
        if len(text) >= len(output.text):
            return Declined("below_min_lines")
        return Rewrite(text) if renumbered(text) == output.text else Declined("content_would_change")
