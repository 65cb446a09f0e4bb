import re

from pydantic import NonNegativeInt

from proxy.components.base import Declined, Reducer, Rewrite, ThreadView, ToolOutput
from proxy.components.text.lines import holds_diff, is_alarming
from proxy.components.text.terminal import without_escapes

_MID_LINE_RETURN = re.compile(r"\r[^\r\n]")
_ERASE = re.compile(r"\x1b\[[02]?K")
_PROGRESS = re.compile(r"\d ?%|\d/\d|B/s|[⠀-⣿]")


class TextClean(Reducer):
    """Removes colour codes, and text that a carriage return overwrote."""

    name = "textclean"

    min_tokens: NonNegativeInt = 50
    """Smaller outputs are left alone."""

    def reduce(self, output: ToolOutput, thread: ThreadView) -> Rewrite | Declined:
        text = output.text
        if output.tokens < self.min_tokens:
            return Declined("below_min_tokens")
        if "\x1b" not in text and "\r" not in text:
            return Declined("no_terminal_noise")
        # In a diff a carriage return belongs to the file.
        redrawn = _MID_LINE_RETURN.search(text) is not None
        if redrawn and not holds_diff(text):
            text = "\n".join(_last_drawn(line) if "\r" in line else line for line in text.split("\n"))
        text = without_escapes(text)
        if text != output.text:
            return Rewrite(text)
        return Declined("content_would_change" if redrawn else "already_clean")


def _last_drawn(line: str) -> str:
    """The line as it ended up, or whole if an earlier drawing may say something that the last does not."""
    drawn = line.rstrip("\r")
    *earlier, last = [frame for frame in without_escapes(drawn).split("\r") if frame.strip()] or [""]
    erases = _ERASE.search(drawn) is not None
    if not all(erases or len(frame) <= len(last) or _PROGRESS.search(frame) for frame in earlier):
        return line
    if is_alarming("\n".join(earlier)) and not is_alarming(last):
        return line
    return last + line[len(drawn) :]
