"""What a program writes for a terminal's benefit."""

import re
from functools import lru_cache
from typing import NamedTuple

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[()][0-9A-B]|[78=>])")
# grep and gcc follow each change of colour with an order to clear the rest of the line.
_STYLE = re.compile(r"\x1b\[([\d;:]{0,60}+)m(?:\x1b\[K)?")
_CODE = re.compile(r"([345]8;5;\d+|[345]8;2;\d+;\d+;\d+|[\d:]*);")
_ENDS = {"22": re.compile("[12]"), "39": re.compile(r"[39][0-7]|38\D.*"), "49": re.compile(r"(?:4|10)[0-7]|48\D.*")}
_MOST_CODES = 16

PLAIN: frozenset[str] = frozenset()


def without_escapes(text: str) -> str:
    return _ESCAPE.sub("", text) if "\x1b" in text else text


class Span(NamedTuple):
    text: str
    style: frozenset[str]
    """The codes in force, such as `1` for bold and `31` for red."""


def spans(line: str, style: frozenset[str]) -> tuple[list[Span], frozenset[str]]:
    """The parts of a line that begins in `style`, and the style that it ends in. Other escapes stay in the text."""
    first, *rest = _STYLE.split(line)
    found = [Span(first, style)]
    for codes, text in zip(rest[::2], rest[1::2], strict=True):
        style = _restyled(style, codes)
        found.append(Span(text, style))
    return [span for span in found if span.text], style


@lru_cache(maxsize=1024)
def _restyled(style: frozenset[str], codes: str) -> frozenset[str]:
    for written in _CODE.findall(f"{codes};"):
        if not (code := written.lstrip("0")):
            style = PLAIN
        elif code in _ENDS:
            style = frozenset(other for other in style if not _ENDS[code].fullmatch(other))
        elif len(style) < _MOST_CODES:
            style |= {code}
    return style
