"""A filter for a command's output: how it is written, and what it does.

Patterns run on RE2, so that none can take more than linear time, and on bytes, which RE2 reads without a copy.
"""

import re
from collections.abc import Callable
from functools import cached_property, partial
from typing import Annotated, Any, Literal, Self

import re2
from pydantic import AfterValidator, NonNegativeInt, PositiveInt, field_validator, model_validator

from proxy.components.text.terminal import without_escapes
from proxy.options import Options

_CAPS = {"errors": 20, "warnings": 10, "list": 20, "inventory": 50, "buildlog": 80}
_GROUP = re.compile(rb"\$(?:(\d{1,3})|\{(\d{1,3})\}|\$)")
# Replacing every match is quadratic for some patterns, even on RE2.
_LONGEST_REPLACED = 2000
_QUIET = re2.Options()
_QUIET.log_errors = False


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _compiled(pattern: str) -> Any:
    return re2.compile(b"(?m)" + encoded(pattern), _QUIET)


def _valid(pattern: str) -> str:
    try:
        _compiled(pattern)
    except re2.error as error:
        reason = " ".join(error.args[0].decode(errors="replace").replace("(?m)", "", 1).split())
        raise ValueError(f"not an RE2 pattern: {reason}") from None
    return pattern


def matcher(patterns: list[str]) -> Callable[[bytes], list[int] | None]:
    """Gives the index of each pattern that hits a text, in one pass."""
    found = re2.Set.SearchSet(_QUIET)
    for pattern in patterns:
        found.Add(b"(?m)" + encoded(pattern))
    try:
        found.Compile()
    except re2.error:
        raise ValueError("the patterns are too large together") from None
    return found.Match  # type: ignore[no-any-return]


Pattern = Annotated[str, AfterValidator(_valid)]


class Replace(Options):
    pattern: Pattern
    replacement: str

    @cached_property
    def _regex(self) -> Any:
        return _compiled(self.pattern)

    @model_validator(mode="after")
    def _groups_exist(self) -> Self:
        for plain, braced in _GROUP.findall(encoded(self.replacement)):
            if int(plain or braced or 0) > self._regex.groups:
                raise ValueError(f"replacement names group {int(plain or braced)}, which the pattern lacks")
        return self

    def applied(self, line: str) -> str:
        if len(line) > _LONGEST_REPLACED:
            return line
        replaced: bytes = self._regex.sub(self._filled, encoded(line))
        return replaced.decode(errors="replace")

    def _filled(self, found: Any) -> bytes:
        return _GROUP.sub(partial(_group_of, found), encoded(self.replacement))


def _group_of(found: Any, reference: re.Match[bytes]) -> bytes:
    number = reference[1] or reference[2]
    return (found.group(int(number)) or b"") if number else b"$"


class Verdict(Options):
    pattern: Pattern
    message: str
    unless: Pattern | None = None

    def holds_for(self, text: bytes) -> bool:
        return bool(_compiled(self.pattern).search(text)) and not (self.unless and _compiled(self.unless).search(text))


class Filter(Options):
    """The stages run in the order of their fields."""

    match: Pattern
    description: str = ""
    family: str = "other"
    priority: int = 0
    strip_ansi: bool = False
    replace: tuple[Replace, ...] = ()
    match_output: tuple[Verdict, ...] = ()
    strip_lines_matching: tuple[Pattern, ...] = ()
    keep_lines_matching: tuple[Pattern, ...] = ()
    truncate_lines_at: PositiveInt | None = None
    head_lines: NonNegativeInt | None = None
    tail_lines: NonNegativeInt | None = None
    max_lines: PositiveInt | None = None
    cap: str | None = None
    cap_reduce: NonNegativeInt | None = None
    on_empty: str | None = None

    @field_validator("cap")
    @classmethod
    def _known_cap(cls, cap: str | None) -> str | None:
        if cap is not None and cap not in _CAPS:
            raise ValueError(f"unknown cap {cap!r}; choose from {', '.join(_CAPS)}")
        return cap

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.strip_lines_matching and self.keep_lines_matching:
            raise ValueError("strip_lines_matching and keep_lines_matching exclude each other")
        if self.cap_reduce is not None and self.cap is None:
            raise ValueError("cap_reduce needs cap")
        self._hits(b"")
        return self

    @cached_property
    def _hits(self) -> Callable[[bytes], list[int] | None]:
        return matcher([*self.strip_lines_matching, *self.keep_lines_matching])

    def applied(self, text: str, *, failed: bool = False) -> str:
        """The output of a command that `failed` is never replaced by a message, which could pass for success."""
        text = (without_escapes(text) if self.strip_ansi else text).rstrip("\r\n")
        ending = "\r\n" if text.count("\r\n") == text.count("\n") else "\n"
        lines = text.split(ending)
        for rule in self.replace:
            lines = list(map(rule.applied, lines))
        if self.match_output and not failed:
            whole = encoded("\n".join(lines))
            if verdict := next((verdict for verdict in self.match_output if verdict.holds_for(whole)), None):
                return verdict.message
        if self.strip_lines_matching or self.keep_lines_matching:
            lines = list(filter(self._keeps, lines))
        if limit := self.truncate_lines_at:
            lines = [line if len(line) <= limit else line[: limit - 1] + "…" for line in lines]
        if self.head_lines is not None or self.tail_lines is not None:
            lines = _ends(lines, self.head_lines or 0, self.tail_lines or 0)
        if most := self._most_lines:
            lines = _ends(lines, most, 0)
        if any(line.strip() for line in lines):
            return ending.join(lines)
        return text if failed else self.on_empty or ""

    def _keeps(self, line: str) -> bool:
        # An error can follow progress on the same line, after a carriage return.
        hits = map(self._hits, encoded(line.strip("\r")).split(b"\r"))
        return any(hits) if self.keep_lines_matching else not all(hits)

    @property
    def _most_lines(self) -> int | None:
        if self.max_lines or not self.cap:
            return self.max_lines
        reduced = _CAPS[self.cap] - (self.cap_reduce or 0)
        return reduced if reduced > 0 else _CAPS[self.cap]


def _ends(lines: list[str], head: int, tail: int) -> list[str]:
    if (missing := len(lines) - head - tail) <= 0:
        return lines
    return [*lines[:head], f"[{missing} line{'s' * (missing > 1)} left out]", *lines[head + missing :]]


class Example(Options):
    name: str
    input: str
    expected: str


class FilterDocument(Options):
    schema_version: Literal[1]
    filters: dict[str, Filter]
    tests: dict[str, tuple[Example, ...]] = {}

    @model_validator(mode="after")
    def _examples_hold(self) -> Self:
        for name, examples in self.tests.items():
            if name not in self.filters:
                raise ValueError(f"tests.{name}: no such filter")
            for example in examples:
                if (given := self.filters[name].applied(example.input)) != example.expected.rstrip("\r\n"):
                    raise ValueError(f"tests.{name}: {example.name!r} gave {given[:200]!r}, not what is `expected`")
        return self
