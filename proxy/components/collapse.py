from pydantic import NonNegativeInt, PositiveInt

from proxy.components.base import Declined, Reducer, Rewrite, ThreadView
from proxy.components.searchfold import fold, unfold
from proxy.components.text.cutting import Cut
from proxy.components.text.framing import unframe
from proxy.components.text.json_text import is_json_shaped
from proxy.components.text.lines import way_back
from proxy.outputs import ToolOutput
from proxy.tokens import CHARACTERS_PER_TOKEN

_FEWEST_CHARACTERS = 200
_MOST_LINES = 100_000
"""More could not be read before the deadline."""
_LARGEST_SHARE_KEPT = 0.9


class Collapse(Reducer):
    """Keeps both ends of an oversized output, the name of each file and failing test, and why it failed."""

    name = "collapse"
    loses = "The middle of a very long output."
    gates = {
        "below_max_tokens": "The output was within the limit",
        "lines_were_picked": "The agent had already chosen which lines to see",
        "too_few_lines_and_chars": "The output was short enough to keep whole",
        "all_outline": "Nearly all of the output had to be kept",
        "json_excerpt": "It kept an excerpt that is still JSON",
    }

    max_tokens: PositiveInt = 2000
    """Larger outputs are cut."""
    head_lines: NonNegativeInt = 20
    """Lines kept at the start."""
    tail_lines: NonNegativeInt = 20
    """Lines kept at the end."""
    window_tokens: PositiveInt | None = None
    """What is kept of JSON, or of an output with very long lines. Unset: as much as the limit."""

    def reduce(self, output: ToolOutput, thread: ThreadView) -> Rewrite | Declined:
        limit = self.max_tokens
        if output.tokens <= limit:
            return Declined("below_max_tokens")
        # A search is cut all the same, since its note can name every file.
        if output.call.picks_lines and not output.call.quotes_files:
            return Declined("lines_were_picked")
        framed, room = unframe(output.text), max(limit * CHARACTERS_PER_TOKEN, _FEWEST_CHARACTERS)
        body = framed.body
        if len(body) <= room:
            return Declined("too_few_lines_and_chars")
        if body.count("\n") > _MOST_LINES:
            return Declined("over_max_lines")
        window = min(room, max((self.window_tokens or limit) * CHARACTERS_PER_TOKEN, _FEWEST_CHARACTERS))
        # Folded hits are cut with their paths on, so that none can end up under another file.
        original_breaks = (output.original or output.text).count("\n")
        was_folded = output.text.count("\n") != original_breaks and not _was_folded_already(output)
        whole = unfold(body) if was_folded else body
        # Line numbers would mislead once an earlier component has added or removed lines.
        first_line = framed.first_line if framed.around(whole).count("\n") == original_breaks else None
        lines = body.split("\n")
        ends = sum(len(line) + 1 for line in lines[: self.head_lines] + lines[::-1][: self.tail_lines])
        is_json = is_json_shaped(body)
        cut = Cut(
            head_lines=self.head_lines,
            tail_lines=self.tail_lines,
            is_search=output.call.quotes_files,
            way_back=way_back(output.marker),
        )
        text = cut.of(whole, window if is_json or ends > min(len(body) // 2, room) else room, first_line)
        if whole != body and unfold(folded := fold(text)) == text:
            text = folded
        if len(text) > len(body) * _LARGEST_SHARE_KEPT or cut.way_back:
            return Declined("all_outline")
        return Rewrite(framed.around(text), "json_excerpt" if is_json_shaped(text) and is_json else "")


def _was_folded_already(output: ToolOutput) -> bool:
    """Whether the program itself wrote headings like those of `searchfold`."""
    return unfold(output.original) != output.original
