import re
from collections.abc import Callable
from functools import lru_cache
from typing import Literal, NamedTuple, Self

from pydantic import NonNegativeInt, ValidationInfo, field_validator, model_validator

from proxy.components.base import Declined, Reducer, Rewrite, ThreadView
from proxy.components.cmdfilter.builtin import AGENT_FILTERS, BUILTINS, OutputParser
from proxy.components.cmdfilter.filters import Filter, FilterDocument, encoded, matcher
from proxy.components.text.framing import unframe
from proxy.components.text.lines import has_too_many_lines, way_back
from proxy.components.text.terminal import without_escapes
from proxy.errors import BadOption
from proxy.outputs import ToolOutput
from proxy.tokens import estimate_tokens
from proxy.yaml_loader import parse_yaml

_SELECTOR_LINES = 6
_SELECTOR_CHARACTERS = 4000
_FILLED_LINE = re.compile(r"^[^\S\n]*+\S[^\r\n]*", re.MULTILINE)
_NUMBER = re.compile(r"\d+")


class _Ranked(NamedTuple):
    name: str
    filter: OutputParser | Filter
    is_builtin: bool


class _Library(NamedTuple):
    ranked: list[_Ranked]
    hits: Callable[[bytes], list[int] | None]


class CmdFilter(Reducer):
    """Removes the routine lines of pytest, go test, cargo and pip. You can add filters."""

    name = "cmdfilter"
    loses = "Lines such as passing tests, downloads and compile steps."
    gates = {
        "empty": "The output was empty",
        "no_filter_match": "No filter knows this command's output",
        "filter_matched_no_change": "A filter knew the output, and found nothing to drop",
    }

    disable_builtins: bool = False
    """Use none of the built-in filters."""
    agent_filters: Literal["off", "safe", "lossy"] = "off"
    """Adds bolder built-in filters."""
    filters: tuple[str, ...] = ()
    """Your own filters: YAML documents, as strings."""
    min_size: NonNegativeInt = 400
    """Outputs of fewer characters are left alone."""
    min_saved_tokens: NonNegativeInt = 0
    """An output is left alone unless more than this is saved."""

    @field_validator("agent_filters", mode="before")
    @classmethod
    def _bare_off(cls, level: object) -> object:
        # YAML reads a bare `off` as false.
        return "off" if level is False else level

    @field_validator("filters")
    @classmethod
    def _loadable(cls, documents: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        _library(documents, info.data.get("disable_builtins", False), info.data.get("agent_filters", "off"))
        return documents

    @model_validator(mode="after")
    def _loaded_before_any_request(self) -> Self:
        _library(self.filters, self.disable_builtins, self.agent_filters)
        return self

    def reduce(self, output: ToolOutput, thread: ThreadView) -> Rewrite | Declined:
        if not output.text or output.text.isspace():
            return Declined("empty")
        if len(output.text) < self.min_size:
            return Declined("below_min_size")
        if has_too_many_lines(output.text):
            return Declined("over_max_lines")
        framed, call = unframe(output.text), output.call
        library = _library(self.filters, self.disable_builtins, self.agent_filters)
        opening = _FILLED_LINE.findall(without_escapes(framed.body[:_SELECTOR_CHARACTERS]))[:_SELECTOR_LINES]
        command = [f"$ {' '.join(call.command[:_SELECTOR_CHARACTERS].split())}"] if call.command else []
        matching = [library.ranked[at] for at in sorted(library.hits(encoded("\n".join(command + opening))) or ())]
        # A line that was asked for is not routine.
        if matching and call.picks_lines:
            matching = [entry for entry in matching if not entry.is_builtin]
        if not matching:
            shape = f"$ {call.program}" if call.program else _NUMBER.sub("N", "".join(opening[:1]).strip()[:60])
            return Declined("no_filter_match", shape)
        name, chosen, _ = matching[0]
        text, detail = chosen.applied(framed.body, failed=output.is_error or framed.failed), f"{chosen.family}/{name}"
        if text == framed.body:
            return Declined("filter_matched_no_change")
        text = (
            f"{text}\n[{_summary(chosen, framed.body, text)} by the {name} filter; {way_back(output.marker)}]".lstrip(
                "\n"
            )
        )
        if estimate_tokens(framed.body) - estimate_tokens(text) <= self.min_saved_tokens:
            return Declined("marker_no_win")
        return Rewrite(framed.around(text), detail=detail)


def _summary(chosen: OutputParser | Filter, before: str, after: str) -> str:
    if isinstance(chosen, OutputParser):
        return chosen.summary
    missing = before.count("\n") - after.count("\n")
    return f"{missing} routine lines left out" if missing > 1 else "Shortened"


@lru_cache(maxsize=256)
def _library(documents: tuple[str, ...], disable_builtins: bool, agent_filters: str) -> _Library:
    builtins = ({} if disable_builtins else BUILTINS) | AGENT_FILTERS[agent_filters]
    entries = {name: _Ranked(name, found, True) for name, found in builtins.items()}
    for number, source in enumerate(documents, 1):
        try:
            document = parse_yaml(FilterDocument, source, f"document {number}")
        except BadOption as error:
            raise ValueError(str(error)) from None
        for name in document.filters:
            if name in entries:
                taken = "a built-in filter" if entries[name].is_builtin else "another filter"
                raise ValueError(f"document {number}: filters.{name}: duplicate name, taken by {taken}")
            entries[name] = _Ranked(name, document.filters[name], False)
    ranked = sorted(entries.values(), key=lambda entry: (-entry.filter.priority, entry.name))
    return _Library(ranked, matcher([entry.filter.match for entry in ranked]))
