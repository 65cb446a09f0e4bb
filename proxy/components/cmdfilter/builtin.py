"""The built-in filters. Each follows its program's sections, and removes lines only where that program alone speaks."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby

from proxy.components.cmdfilter.filters import Filter
from proxy.components.text.terminal import without_escapes

Routine = Iterator[tuple[int, str]]
"""The index of each routine line, and what such lines are called. Those with no name go without a note of their own."""


@dataclass(frozen=True)
class OutputParser:
    """Replaces each run of routine lines with their count."""

    family: str
    priority: int
    match: str
    routine: Callable[[list[str]], Routine]
    stands_alone: str
    """Matches the lines that need no heading. Any other line keeps the line above it."""
    summary: str = "Shortened"
    """For the closing note. It names the lines that go without a note of their own."""

    def applied(self, text: str, *, failed: bool = False) -> str:
        lines = text.split("\n")
        plain = [without_escapes(line).rstrip("\r") for line in lines]
        routine, kinds, is_needed = dict(self.routine(plain)), {}, False
        for at in reversed(range(len(lines))):
            if at in routine and not is_needed:
                kinds[at] = routine[at]
            if plain[at].strip():
                is_needed = at not in routine and not re.match(self.stands_alone, plain[at])
        kept = []
        for kind, indices in groupby(range(len(lines)), kinds.get):
            run = [lines[at] for at in indices]
            note = f"[{len(run)} {kind} left out]"
            if kind is None or (kind and (len(run) == 1 or sum(map(len, run)) <= len(note))):
                kept += run
            elif kind:
                kept.append(note)
        return "\n".join(kept)


_PYTEST_HEADING = re.compile(r"=++ (.+) =+")
_PYTEST_PASSED = re.compile(r"([^\s:]+)::.* PASSED +\[ *\d+(?:%|/\d+)\]")


def _pytest(lines: list[str]) -> Routine:
    """Only in the first section: later ones hold what tests printed."""
    started = False
    for at, line in enumerate(lines):
        if heading := _PYTEST_HEADING.fullmatch(line):
            if started or heading[1] != "test session starts":
                return
            started = True
        elif started and (passed := _PYTEST_PASSED.fullmatch(line)):
            yield at, f"passing tests of {passed[1]}"


_GO_ANNOUNCEMENT = re.compile(r"=== (?:RUN|PAUSE|CONT|NAME) +(\S+)")
_GO_PASSED = re.compile(r"( *)--- PASS: (\S+) \([\d.]+s\)")


def _go_test(lines: list[str]) -> Routine:
    """A test that failed, or never ended, keeps its announcements."""
    if any(line.startswith("panic: ") for line in lines):
        return
    announced = {at: found[1] for at, line in enumerate(lines) if (found := _GO_ANNOUNCEMENT.fullmatch(line))}
    verdicts = {at: found for at, line in enumerate(lines) if (found := _GO_PASSED.fullmatch(line))}
    # Packages, and runs with -count, may use a name again.
    failed = {line.split()[2] for line in lines if line.lstrip().startswith("--- FAIL: ") and line.endswith("s)")}
    passed = ({found[2] for found in verdicts.values()} & set(announced.values())) - failed
    yield from ((at, "") for at, name in announced.items() if name in passed)
    yield from ((at, "passing subtests") for at, found in verdicts.items() if found[1] and found[2] in passed)


_CARGO_STEP = re.compile(r"(?:   Compiling|    Checking|  Downloaded|       Fresh) [\w-]+ v\d\S*")
_CARGO_OPENING = re.compile(r"running \d+ tests?")
_CARGO_PASSED = re.compile(r"test \S+(?: - .*)? \.\.\. ok")


def _cargo(lines: list[str]) -> Routine:
    """The project's own crates are followed by their paths, and stay."""
    section = "build"
    for at, line in enumerate(lines):
        if section == "report":
            section = "between" if line.startswith("test result: ") else section
        elif line in ("failures:", "successes:"):
            section = "report"
        elif _CARGO_OPENING.fullmatch(line):
            section = "tests"
        elif section == "tests" and _CARGO_PASSED.fullmatch(line):
            yield at, "passing tests"
        elif section == "build" and _CARGO_STEP.fullmatch(line):
            yield at, "steps for dependencies"


_PIP_STEP = re.compile(
    r"(?:Collecting|Requirement already satisfied:) .* \(from [^-].*"
    r"|(?:  )?(?:Downloading|Using cached) \S+ \([\d.]+ \w+\)| +[━╸╺]+ +[\d.]+/[\d.]+ .*"
)


def _pip_install(lines: list[str]) -> Routine:
    """When an install fails, the way there is the explanation."""
    if not any(line.lstrip().lower().startswith("error") for line in lines):
        yield from _matching(_PIP_STEP, lines, "lines on downloads and dependencies")


_DJANGO_DATABASE = re.compile(
    r"(?:Creating|Cloning|Destroying) test database for alias .*\.\.\.| +(?:Creating table \w+|Applying \S+\.\.\. OK)"
)
_DJANGO_PASSED = re.compile(r"\w+ \([\w.]+\) \.\.\. ok")


def _django(lines: list[str]) -> Routine:
    """Only before the first report of a failure."""
    before = lines[: lines.index("=" * 70)] if "=" * 70 in lines else lines
    yield from _matching(_DJANGO_DATABASE, before, "lines on test databases")
    yield from _matching(_DJANGO_PASSED, before, "passing tests")


def _matching(pattern: re.Pattern[str], lines: list[str], kind: str) -> Routine:
    return ((at, kind) for at, line in enumerate(lines) if pattern.fullmatch(line))


_PYTEST_SESSION = r"^=+ test session starts =+$"

BUILTINS: dict[str, OutputParser | Filter] = {
    "pytest": OutputParser(
        "tests", 20, rf"^\$ (.*[ /])?(pytest|py\.test)( |$)|{_PYTEST_SESSION}", _pytest, r"[^\s:]+::|=+ "
    ),
    "go-test": OutputParser(
        "tests",
        20,
        r"^\$ (.*[ /])?(go test|gotestsum)( |$)|^=== RUN   ",
        _go_test,
        r"=== (RUN|PAUSE|CONT|NAME) | *--- (PASS|FAIL|SKIP): |(PASS|FAIL)$",
        "Announcements of passing tests left out",
    ),
    "cargo": OutputParser(
        "builds",
        20,
        r"^\$ (.*[ /])?cargo |^ +Compiling \S+ v\d",
        _cargo,
        r"test |failures:$| +(Compiling|Checking|Finished) ",
    ),
    "pip-install": OutputParser(
        "pkg", 12, r"^\$ (.*[ /])?pip[\d.]* install ", _pip_install, r"Collecting |Requirement |Installing |Building "
    ),
}
_SAFE: dict[str, OutputParser | Filter] = {
    "django-runtests": OutputParser(
        "tests",
        30,
        r"^\$ .*(runtests\.py|manage\.py test)( |$)|^Testing against Django installed in ",
        _django,
        r"\w+ \([\w.]+\)|[.sxFE]+$|[=-]{70}$",
    )
}
_SIGNAL = Filter(
    family="tests",
    priority=40,
    match=_PYTEST_SESSION,
    strip_ansi=True,
    keep_lines_matching=(
        r"^(E|>) ",
        r"^(=+|_+|!+) .* (=+|_+|!+)$",
        r"^\S+:\d+:( |$)",
        r"^\S+::.* (FAILED|ERROR)",
        r"^(FAILED|ERROR|INTERNALERROR|Fatal|Killed|Segmentation fault|Traceback)",
        r"(Error|Exception|\berror): ",
    ),
)
AGENT_FILTERS = {"off": {}, "safe": _SAFE, "lossy": _SAFE | {"pytest-signal": _SIGNAL}}
