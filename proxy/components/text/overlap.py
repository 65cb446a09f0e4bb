"""Finds the runs of lines that a new text shares with earlier ones."""

from array import array
from collections.abc import Iterator, Sequence
from functools import partial
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache

from proxy.components.text.lines import has_too_many_lines
from proxy.components.text.numbering import file_lines, renumbered
from proxy.outputs import ToolOutput

_SHINGLE = 3
SHORTEST_OVERLAP = 2 * _SHINGLE - 1
"""Earlier texts are indexed at every third line only, so a shorter run could be missed."""
_MOST_CANDIDATES = 4
_REMEMBERED_LINES = 100_000


class _Index(NamedTuple):
    """Holds hashes alone, and so none of the user's text."""

    lines: Sequence[int]
    numbers: Sequence[int]
    shingles: dict[int, int]


class Overlap(NamedTuple):
    start: int
    stop: int
    source: ToolOutput
    source_number: int
    """The line number that the source shows for the first shared line, or 0."""


_indexes: LRUCache[tuple[int, int, bool], _Index] = LRUCache(_REMEMBERED_LINES, lambda index: len(index.lines) + 10)
_lock = Lock()


def overlaps(lines: list[str], sources: Sequence[ToolOutput], shortest: int) -> Iterator[Overlap]:
    """In order and apart. Of sources that match equally far, the last wins."""
    hashes = list(map(hash, lines))
    shingles = _shingles(hashes, 1)
    wanted = set(shingles)
    candidates: dict[int, list[ToolOutput]] = {}
    for source in reversed(sources) if wanted else ():
        for shingle in wanted.intersection(source.noted(_SHINGLES_OF[source.call.numbers_lines])):
            if len(holders := candidates.setdefault(shingle, [])) < _MOST_CANDIDATES:
                holders.append(source)
    free = 0
    for at, shingle in enumerate(shingles):
        if at < free or shingle not in candidates:
            continue
        found = (_grown(hashes, at, free, source, shingle) for source in candidates[shingle])
        best = max(found, key=lambda overlap: overlap.stop - overlap.start)
        if best.stop - best.start >= shortest:
            free = best.stop
            yield best


def _grown(hashes: list[int], at: int, free: int, source: ToolOutput, shingle: int) -> Overlap:
    index = _index(source.text, source.call.numbers_lines)
    theirs, shift = index.lines, index.shingles[shingle] - at
    start = stop = at
    while start > free and start + shift > 0 and hashes[start - 1] == theirs[start - 1 + shift]:
        start -= 1
    end = min(len(hashes), len(theirs) - shift)
    while stop < end and hashes[stop] == theirs[stop + shift]:
        stop += 1
    return Overlap(start, stop, source, index.numbers[start + shift])


def _shingles(hashes: list[int], step: int) -> list[int]:
    return list(map(hash, zip(*(hashes[offset::step] for offset in range(_SHINGLE)), strict=False)))


def _shingles_of(numbered: bool, text: str, original: str) -> Sequence[int]:
    """All that is kept of each earlier text. Only one that shares a shingle is read again."""
    return array("q", _index(text, numbered).shingles)


_SHINGLES_OF = {numbered: partial(_shingles_of, numbered) for numbered in (False, True)}


def _index(text: str, numbered: bool) -> _Index:
    key = (hash(text), len(text), numbered)
    with _lock:
        if (index := _indexes.get(key)) is not None:
            return index
    if has_too_many_lines(text):
        text = ""
    lines, numbers = file_lines(renumbered(text).split("\n")) if numbered else (text.split("\n"), [])
    hashes = list(map(hash, lines))
    shingles = dict(zip(_shingles(hashes, _SHINGLE), range(0, len(hashes), _SHINGLE), strict=False))
    index = _Index(array("q", hashes), array("I", numbers or [0] * len(hashes)), shingles)
    with _lock:
        _indexes[key] = index
    return index
