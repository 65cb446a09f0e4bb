"""Search hits go under `path:`, and paths, indented, under `directory/`:

src/app.py:
12:value = 1
13-context
src/views/
  list.py
  detail.py:7:value
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from os.path import commonprefix

from pydantic import NonNegativeInt

from proxy.components.base import Declined, Reducer, Rewrite, ThreadView
from proxy.components.text.framing import unframe
from proxy.components.text.lines import has_too_many_lines
from proxy.components.toon import is_table
from proxy.outputs import ToolOutput

_PATH = r"(?:[A-Za-z]:)?[\w./\\~@][^\s:]{0,400}"
_HIT = re.compile(rf"({_PATH}+):\d+:")
_CONTEXT = re.compile(rf"({_PATH}?\.[A-Za-z]\w{{0,9}})-\d+-")
_NAMES_A_FILE = re.compile(r"[/\\]|\.[A-Za-z]|file$")
_IN_DIRECTORY = re.compile(rf"({_PATH}[/\\])[^\s:/\\]++[/\\]?(?::[^:]|\r?$)")
_FILE_HEADING = re.compile(rf"({_PATH}+):")
_DIRECTORY_HEADING = re.compile(rf"{_PATH}[/\\]")
_ROW = re.compile(r"\d+([:-])")
_BREAKS = ("--", "--\r")
_INDENT = "  "
_LEAST_GAIN = 16


class SearchFold(Reducer):
    """Writes a path or directory that search hits repeat once, as a heading."""

    name = "searchfold"
    gates = {
        "no_path_shape": "The output was not a list of paths or search hits",
        "no_repeated_prefix": "The paths had too little in common",
    }

    min_tokens: NonNegativeInt = 50
    """Smaller outputs are left alone."""

    def reduce(self, output: ToolOutput, thread: ThreadView) -> Rewrite | Declined:
        text = output.text
        if output.tokens < self.min_tokens:
            return Declined("below_min_tokens")
        if "\n" not in text or not any(sign in text for sign in ":/\\") or is_table(unframe(text).body):
            return Declined("no_path_shape")
        if has_too_many_lines(output.text):
            return Declined("over_max_lines")
        folded = fold(text)
        if len(folded) < len(text):
            return Rewrite(folded) if unfold(folded) == text else Declined("content_would_change")
        has_paths = any(_file_of(line) or _directory_of(line) for line in text.split("\n"))
        return Declined("no_repeated_prefix" if has_paths else "no_path_shape")


def fold(text: str) -> str:
    """Only to be used if `unfold` gives the text back."""
    return "\n".join(_fold_directories(list(_fold_files(text.split("\n")))))


def unfold(text: str) -> str:
    return "\n".join(_unfold_files(list(_unfold_directories(text.split("\n")))))


def _file_of(line: str) -> str:
    found = _HIT.match(line) or ("-" in line and _CONTEXT.match(line))
    return found[1] if found and _NAMES_A_FILE.search(found[1]) else ""


def _directory_of(line: str) -> str:
    found = _IN_DIRECTORY.match(line)
    return found[1] if found else ""


def _row_under(path: str, line: str) -> str | None:
    if line in _BREAKS:
        return line
    if line.startswith(path) and (row := _ROW.match(line, len(path) + 1)) and row[1] == line[len(path)]:
        return line[len(path) + 1 :]
    return None


def _fold_files(lines: list[str]) -> Iterator[str]:
    at = 0
    while at < len(lines):
        rows: list[str] = []
        if path := _file_of(lines[at]):
            while at + len(rows) < len(lines) and (row := _row_under(path, lines[at + len(rows)])) is not None:
                rows.append(row)
        hits = sum(row not in _BREAKS for row in rows)
        taken = max(len(rows), 1)
        yield from [f"{path}:", *rows] if (hits - 1) * len(path) >= _LEAST_GAIN else lines[at : at + taken]
        at += taken


def _fold_directories(lines: list[str]) -> Iterator[str]:
    for are_paths, run in groupby(((_directory_of(line), line) for line in lines), key=lambda pair: bool(pair[0])):
        pairs = list(run)
        paths = [line for _, line in pairs]
        if not are_paths or len(paths) < 2:
            yield from paths
            continue
        shared = commonprefix([directory for directory, _ in pairs])  # noqa: RUF071
        shared = shared[: max(shared.rfind("/"), shared.rfind("\\")) + 1]
        by_directory = [
            line
            for directory, group in groupby(pairs, key=lambda pair: pair[0])
            for line in _under(directory, [line for _, line in group])
        ]
        yield from min(by_directory, _under(shared, paths), key=_size)


def _under(directory: str, paths: list[str]) -> list[str]:
    folded = [directory, *(_INDENT + path[len(directory) :] for path in paths)]
    return folded if _size(paths) - _size(folded) >= _LEAST_GAIN else paths


def _size(lines: Iterable[str]) -> int:
    return sum(len(line) + 1 for line in lines)


def _unfold_directories(lines: list[str]) -> Iterator[str]:
    directory = ""
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if directory and line.startswith(_INDENT):
            yield directory + line[len(_INDENT) :]
        elif following.startswith(_INDENT) and _DIRECTORY_HEADING.fullmatch(line):
            directory = line
        else:
            directory = ""
            yield line


def _unfold_files(lines: list[str]) -> Iterator[str]:
    path = ""
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if path and (row := _ROW.match(line)):
            yield path + row[1] + line
        elif _ROW.match(following) and (heading := _FILE_HEADING.fullmatch(line)):
            path = heading[1]
        else:
            path = path if line in _BREAKS else ""
            yield line
