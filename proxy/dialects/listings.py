"""Finds the lists of skills and of deferred tools that agents write into their prompts.

Running threads have skills cut by these patterns on every request. A pattern that has matched can never match
differently; a new format needs a new field in `ThreadSettings`, so that it applies to new threads only.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from html import unescape
from typing import Literal, NamedTuple


class Item(NamedTuple):
    name: str
    start: int
    end: int


@dataclass(frozen=True)
class Listing:
    of: Literal["skills", "deferred"]
    start: int
    end: int
    items: tuple[Item, ...]
    """Empty if what stands there is not understood."""


_BULLET = re.compile(r"^- (\S+?)(?::[ \t]|:?\r?$)", re.MULTILINE)
_BARE_NAME = re.compile(r"^([\w.:-]+)\r?$", re.MULTILINE)
_SKILL_ELEMENT = re.compile(
    r"(?<![ \t])[ \t]*+<skill>\s*<name>([^<]+)</name>(?>(?!</?skill>).)*+</skill>\r?\n?", re.DOTALL
)
_PARAGRAPH_END = re.compile(r"\n\s*?\n|\n?</system-reminder>|\Z")
_OPENS_A_TOPIC = re.compile(r"#|<|(?!- )[^\n]*:\r?$", re.MULTILINE)
_BLANK = re.compile(r"\s*")
_CODEX_SKILLS = re.compile(r"^#+ Available skills\s*\n((?>(?!#|</skills_instructions>).*\n)*+)", re.MULTILINE)
_OPENING = re.compile(
    r"(?P<skills>^The following skills are available.*\n)"
    r"|(?P<deferred>^The following deferred tools are (?:now )?available.*\n)"
    r"|(?P<namespaces>^Deferred tool namespaces:.*\n)"
    r"|<(?P<tag>skills_instructions|available_skills)>(?=\s*[\n<])",
    re.MULTILINE,
)


def listings(text: str) -> list[Listing]:
    found: list[Listing] = []
    while opening := _OPENING.search(text, found[-1].end if found else 0):
        found.append(_listing(text, opening))
    return found


def without_skills(text: str, names: frozenset[str]) -> tuple[str, list[tuple[str, str]]]:
    """What is left, and the name and text of each skill that was cut."""
    items = [item for each in listings(text) if each.of == "skills" for item in each.items if item.name in names]
    starts, ends = [0, *(item.end for item in items)], [*(item.start for item in items), len(text)]
    left = "".join(text[start:end] for start, end in zip(starts, ends, strict=True))
    return left, [(item.name, text[item.start : item.end]) for item in items]


def _listing(text: str, opening: re.Match[str]) -> Listing:
    start, body = opening.span()
    if opening["skills"]:
        end = _end_of_bullets(text, body)
        return Listing("skills", start, end, tuple(_bullets(text, body, end)))
    if not opening["tag"]:
        end = _end_of_paragraph(text, body)
        names = (_BARE_NAME if opening["deferred"] else _BULLET).finditer(text, body, end)
        return Listing("deferred", start, end, tuple(_line(text, name, end) for name in names))
    closing = f"</{opening['tag']}>"
    if (end := text.find(closing, body)) < 0:
        return Listing("skills", start, len(text), ())
    if opening["tag"] == "available_skills":
        elements = _SKILL_ELEMENT.finditer(text, body, end)
        items = tuple(Item(unescape(element[1]).strip(), *element.span()) for element in elements)
    else:
        section = _CODEX_SKILLS.search(text, body, end)
        items = tuple(_bullets(text, section.start(1), section.end(1) - 1)) if section else ()
    return Listing("skills", start, end + len(closing), items)


def _after_blanks(text: str, at: int) -> int:
    return blank.end() if (blank := _BLANK.match(text, at)) else at


def _end_of_paragraph(text: str, at: int) -> int:
    return end.start() if (end := _PARAGRAPH_END.search(text, _after_blanks(text, at))) else len(text)


def _end_of_bullets(text: str, start: int) -> int:
    """A description may hold blank lines, so the list goes on while paragraphs have entries in them."""
    end = start
    while not _OPENS_A_TOPIC.match(text, at := _after_blanks(text, end)):
        if not _BULLET.search(text, at, further := _end_of_paragraph(text, at)):
            break
        end = further
    return end


def _bullets(text: str, start: int, end: int) -> Iterator[Item]:
    """Each entry takes the line break before it, so that cutting any of them leaves a well-formed list."""
    heads = list(_BULLET.finditer(text, start, end))
    ends = [*(head.start() - 1 for head in heads[1:]), end]
    for head, stop in zip(heads, ends, strict=False):
        yield Item(head[1], head.start() - 1, stop)


def _line(text: str, name: re.Match[str], limit: int) -> Item:
    end = text.find("\n", name.start(), limit)
    return Item(name[1], name.start() - 1, limit if end < 0 else end)
