"""Tells a progress meter from data that holds a percentage or a bar."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from proxy.components.text.terminal import without_escapes

_SIZE = r"(?:[kKMGT]i?B?|B|bytes)"
_FIGURES = re.compile(
    rf"""
    (?:(?P<percent>\d{{1,3}}+(?:\.\d++)?)\ ?%
      | (?P<rate>[\d.?]++\ ?(?:{_SIZE}/s|it/s|s/it)|(?i:eta))
      | (?P<done>\d++(?:\.\d++)?){_SIZE}?/(?P<total>\d++(?:\.\d++)?)(?:\ ?{_SIZE})?
      | \d++(?:\.\d++)?\ ?{_SIZE}\b | (?P<time>\d++(?>:\d\d)++ | \d++s\b)
      | (?P<bar>[━╸╺█▉▊▋▌▍▎▏▓▒░\#=]++>?) | [-\ ()\[\]|,<?.:]
    )+
    """,
    re.VERBOSE,
)
_ACTIVITY = re.compile(
    r"""
    \W*+(?:remote:\ )?
    (?:(?:down|up)loading|fetching|extracting|transferring|unpacking|rebasing|progress|reading\ database
      |(?:counting|compressing|receiving|writing|resolving|updating|checking\ out)\ (?:objects|deltas|files))\b
    """,
    re.VERBOSE | re.IGNORECASE,
)
_LONGEST = 300
_FEWEST_DRAWINGS = 4


class _Meter(NamedTuple):
    task: tuple[str, str | None]
    """Its label and its total."""
    position: float


def outdated(drawings: Sequence[str]) -> Iterator[range]:
    """Each run of drawings of one meter that moves forward, less the last drawing."""
    start, first, previous = 0, None, None
    for at, meter in enumerate([*map(_meter, drawings), None]):
        if not (previous and meter and meter.task == previous.task and meter.position >= previous.position):
            if first and previous and previous.position > first.position and at - start >= _FEWEST_DRAWINGS:
                yield range(start, at - 1)
            start, first = at, meter
        previous = meter


def _meter(drawing: str) -> _Meter | None:
    """A label and then nothing but figures. The label names a transfer, or a bar has a speed and a count or time."""
    if ("%" not in drawing and "/" not in drawing) or len(drawing) > 4 * _LONGEST:
        return None
    text = without_escapes(drawing).rstrip()
    if len(text) > _LONGEST or not (_ACTIVITY.match(text) or "/s" in text or "/it" in text or "eta" in text.lower()):
        return None
    figures = next((found for found in _FIGURES.finditer(text) if found.end() == len(text)), None)
    if not figures or not (position := figures["percent"] or figures["done"]):
        return None
    label = text[: figures.start()]
    # Digits that touch the label are the end of a name, as in `logs/01/2024`, and a separator makes it a cell.
    if label and figures[0][0] in "0123456789|,":
        return None
    if _ACTIVITY.match(label) or (figures["bar"] and figures["rate"] and (figures["total"] or figures["time"])):
        return _Meter((label, figures["total"]), float(position))
    return None
