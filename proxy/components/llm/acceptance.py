"""Whether what a model wrote may stand in for the text that it was shown."""

import re

from proxy.components.base import Declined
from proxy.components.text.lines import alarming_lines

NO_USABLE_REPLY = Declined("no_usable_reply")

_TERM = re.compile(r"[\w./-]+")
_CODE_LIKE = re.compile(r"\d|\w[./_]\w\w|[a-z][A-Z]")
_WORD = re.compile(r"[^\W\d_]{4,}")
_MARKER = re.compile(r"<<cg:[\w-]{0,64}>>")


def rejected(reason: str) -> Declined:
    return Declined(f"acceptance_check:{reason}")


def identifiers(text: str) -> set[str]:
    """Paths, numbers and names in code: what an agent copies, and so needs letter for letter."""
    terms = {term.strip(".-") for term in _TERM.findall(text)}
    return {term for term in terms if len(term) >= 3 and _CODE_LIKE.search(term)}


def _names(task: str) -> set[str]:
    return {name for name in identifiers(task) if not name.isdigit()}


def without_markers(reply: str) -> str:
    """A marker that a model wrote leads nowhere, or to the wrong text."""
    while (cleaned := _MARKER.sub("", reply)) != reply:
        reply = cleaned
    return reply.strip()


def tagged(reply: str, tag: str) -> str:
    """What stands between `<tag>` and `</tag>`; all of it if the model left the tags out."""
    inside = reply.partition(f"<{tag}>")[2] or reply
    return without_markers(inside.rpartition(f"</{tag}>")[0] or inside)


def drawn_from(source: str, reply: str, share: float) -> bool:
    """Whether `share` of the reply's words are the source's, as those of a refusal or of nonsense are not."""
    words = set(_WORD.findall(reply.lower())) | identifiers(reply)
    known = set(_WORD.findall(source.lower())) | identifiers(source)
    return bool(words) and len(words & known) >= share * len(words)


def essential_lines(text: str, task: str) -> set[int]:
    """The index of each line that may report a failure, and of the first to hold each name that the task uses."""
    named = (text.find(name) for name in _names(task))
    return {*alarming_lines(text), *(text.count("\n", 0, at) for at in named if at >= 0)}


def fault(before: str, after: str, *, task: str) -> Declined | None:
    """Why `after` may not replace the tool output `before`."""
    if not drawn_from(before, after, 0.6):
        return NO_USABLE_REPLY
    lines = [line.strip() for line in before.split("\n")]
    kept = {line.strip() for line in after.split("\n")}
    if not {lines[index] for index in alarming_lines(before)} <= kept:
        return rejected("error_lost")
    known, written = identifiers(before), identifiers(after)
    if written - known:
        return rejected("identifier_invented")
    if (known & _names(task)) - written:
        return rejected("identifier_lost")
    return None
