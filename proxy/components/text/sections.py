"""The outline of an output: which lines name a file, and which heading a line stands under."""

import re
from collections.abc import Iterable, Iterator

from proxy.components.text.terminal import without_escapes

_TELLING_CHARACTERS = 1000
_GRAPH = r"(?>[|*] ++)*+"
_DIFF_FILE = re.compile(rf"{_GRAPH}diff -|Index: \S|Only in .+: |(?:Binary f|F)iles .+ differ|Submodule \S+ \w+\.\.")
_DIFF_FACT = re.compile(r"(?:new|deleted) file mode |(?:old|new) mode ")
_HUNK = re.compile(r"@@+ -\d")
_COMMIT = re.compile(rf"{_GRAPH}(?:(?:commit|From) [0-9a-f]{{7,64}}\b|[0-9a-f]{{7,64}} \S)")
_SUBJECT_WITHIN = 7
_CHANGED_FILE = re.compile(
    r"""
    (?:[MADRCUT?][ MADRCUT?]|\ [MADRCUT])\ (?:\S++(?:\ ->\ \S++)?|".+")$    # git status --short
    | \t(?:modified|deleted|renamed|new\ file|both\ \w+):                   # git status
    | (?:[MADT]|[RC]\d+|[\d-]++\t[\d-]++)\t\S                               # --name-status, --numstat
    | \ \S[^|]*+\|\ ++(?:\d++(?:\ [-+]*+)?$|Bin\b)                          # --stat
    """,
    re.VERBOSE,
)
_PATH = re.compile(
    r"""
    \t? (?=\S*?(?:[/\\]|\.[A-Za-z])) (?![A-Za-z0-9+/]{60,}+$)          # and not base64
    (?:[A-Za-z]:)? [^\s:=]{1,400}+ (?::\d++)?                               # grep -l, grep -c
    """,
    re.VERBOSE,
)
_HIT = re.compile(r"((?:[A-Za-z]:)?[^\s:][^:]{0,400}+)(:\d++:|:)")
_LOCATION = re.compile(r"((?:[A-Za-z]:)?[^\s:(]{1,400}\.[A-Za-z]\w{0,9})(?::\d++:|\(\d++,\d++\):)")
_NAMES_A_FILE = re.compile(r"[/\\]|\.[A-Za-z]|file$")
_SPACED_PATH = re.compile(r"[^\s/\\]*+[/\\][\w ./\\-]+\.[A-Za-z]\w{0,9}")
_CONTEXT = re.compile(r"((?:[A-Za-z]:)?[^\s:]{1,400}?\.[A-Za-z]\w{0,9})-\d++-")
_ROW = re.compile(r"\d++[:-]")
_HEADING = re.compile(
    r"""
    ([-=_─⎯])\1+>?\ ?[^-=_─⎯\s]         # === RUN name, ____ name ____, ==> file <==
    | \#{1,6}\ \S | \#\#\[group]
    | commit\ [0-9a-f]{7}
    | \S+:$
    | \[[\w.-]++\]$
    """,
    re.VERBOSE,
)
_DIRECTORY = re.compile(
    r"""
    (?:\.|[^\s/:]*+/[^:]*+):$                   # ls -R
    | \ {4}\w++\ ?:\ (?:[A-Z]:\\|/|\\\\)        # Get-ChildItem, in any language
    | \ Directory\ of\ \S                       # dir /s
    """,
    re.VERBOSE,
)
_BRANCHES = re.compile(r"(?>[│|\s]\s{2,3})*+(?:[├└]─|[|`+\\]--)")


class Sections:
    """`is_search` says that the call prints search hits or a diff."""

    def __init__(self, lines: list[str], *, is_search: bool) -> None:
        self.lines = [without_escapes(line[:_TELLING_CHARACTERS]).rstrip("\r") for line in lines]
        """The start of each, without colour codes."""
        self.outline: set[int] = set()
        """The lines that name a file or a commit, and stay in any cut."""
        self.quoted: set[int] = set()
        """The lines that are a file's own text."""
        self.files: dict[int, str] = {}
        """The file of each line that starts with one, as a search hit or a compiler's message does."""
        self._hunks: dict[int, int] = {}
        if any(_HUNK.match(line) or "diff -" in line for line in self.lines):
            self._read_diff()
        self._read_paths(is_search)

    def is_heading(self, index: int) -> bool:
        if index in self._hunks:
            return self._hunks[index] == index
        line, below = self.lines[index], "".join(self.lines[index + 1 : index + 2])
        has_rows = below[:1].isspace() or _ROW.match(below)
        return bool(_HEADING.match(line) or _DIRECTORY.match(line) or (has_rows and _PATH.fullmatch(line)))

    def headings(self, shown: Iterable[int]) -> Iterator[int]:
        """The lines that must be shown too, so that none of these stands under another's heading."""
        floor = -1
        for index in sorted(shown):
            if index in self._hunks:
                yield self._hunks[index]
            elif not self.lines[index].strip():
                continue
            elif index > floor + 1 and index not in self.outline and index not in self.files:
                yield from self._above(index, floor)
            floor = index

    def _above(self, index: int, floor: int) -> Iterator[int]:
        depth = _depth(self.lines[index])
        opening: list[int] = []
        if not depth and self.is_heading(index):
            return
        for above in range(index - 1, floor, -1):
            if above in self._hunks:
                return
            if self.is_heading(above):
                yield above
                return
            if not self.lines[above].strip():
                opening = opening or [above + 1]
            elif depth and (indent := _depth(self.lines[above])) < depth:
                depth = indent
                yield above
        # A heading of an unknown form is most often the first line of its paragraph.
        yield from opening

    def _read_diff(self) -> None:
        lines, hunk, is_named = self.lines, None, False
        for index, line in enumerate(lines):
            if _DIFF_FILE.match(line):
                hunk, is_named = None, True
                self.outline.add(index)
            elif _HUNK.match(line):
                hunk, is_named = index, False
            elif line.startswith("--- ") and not is_named and _opens_file(lines[index + 1 : index + 3]):
                hunk = None
                self.outline |= {index, index + 1}
            elif _COMMIT.match(line):
                hunk = None
                self.outline |= {index, *self._subject(index)}
            elif _DIFF_FACT.match(line) or (hunk is not None and line[:1] not in " +-\\"):
                # What follows a diff must not pass for a part of its last file.
                hunk = None
                self.outline.add(index)
            if hunk is not None:
                self._hunks[index] = hunk
        self.quoted |= self._hunks.keys()

    def _subject(self, commit: int) -> list[int]:
        below = range(commit + 1, min(commit + _SUBJECT_WITHIN, len(self.lines)))
        return [index for index in below if self.lines[index].startswith(("    ", "Subject: "))][:1]

    def _read_paths(self, is_search: bool) -> None:
        paths, under_path = [], False
        for index, line in enumerate(self.lines):
            if index in self._hunks:
                continue
            if under_path and _ROW.match(line):
                self.quoted.add(index)
            elif _CHANGED_FILE.match(line) or self._opens_listing(index):
                self.outline.add(index)
            elif _PATH.fullmatch(line.removesuffix(":")) and not (is_search and _CONTEXT.match(line)):
                paths.append(index)
                under_path = is_search
            elif is_search and (path := _file_of_hit(line)):
                self.files[index] = path
                self.quoted.add(index)
            elif ":" in line and (location := _LOCATION.match(line)):
                self.files[index] = location[1]
        if is_search or len(paths) * 2 > len(self.lines):
            self.outline.update(paths)

    def _opens_listing(self, index: int) -> bool:
        """After a blank line: a directory above its entries, or a file above what a linter says of it."""
        if index and self.lines[index - 1].strip():
            return False
        line, below = self.lines[index], "".join(self.lines[index + 1 : index + 2])
        return bool(_DIRECTORY.match(line) or (below[:1].isspace() and _PATH.fullmatch(line)))


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())


def _depth(line: str) -> int:
    """The branches that `tree` draws count as an indent."""
    return branches.end() if (branches := _BRANCHES.match(line)) else indent_of(line)


def _opens_file(below: list[str]) -> bool:
    return len(below) == 2 and below[0].startswith("+++ ") and _HUNK.match(below[1]) is not None


def _file_of_hit(line: str) -> str:
    if context := _CONTEXT.match(line):
        return context[1]
    if not (hit := _HIT.match(line)):
        return ""
    path, is_numbered = hit[1], hit[2] != ":"
    if _NAMES_A_FILE.search(path):
        is_plain = (" " not in path or _SPACED_PATH.fullmatch(path)) and not _ROW.match(path)
        return path if is_numbered or is_plain else ""
    return path if is_numbered and path.isidentifier() else ""
