"""What a line of output means, and how a gap between lines is announced."""

import re
from collections.abc import Iterator

from proxy.markers import EXPAND_TOOL

# Each word starts with a literal and is sought in lower case, which lets the engine skip ahead.
_ALARM = re.compile(
    r"error(?![\w/-]|\.\w)|errors\b(?![/.])|err!|exception\b|fail(?:ed|ure|ures|ing|s)?\b|fatal\b|panic(?::|ked)"
    r"|traceback|segmentation fault|undefined (?:reference|symbol)|cannot |can't |could not |unable to |not found"
    r"|no such file|denied\b|refused\b|killed\b|aborted\b|timed out|out of memory|no space left|conflict\b"
    r"|exit(?:ed with)? (?:code|status)|\*\*\* |✗|✖|✘|✕|❌|not ok\b"
    r"|fehler|fehlgeschlagen|erreur|échec|échou|errore\b|fallit[oa]|fall[oó]\b|erro\b|falh[ao]|fout\b|mislukt|błąd"
    r"|chyba|hata\b|hiba\b|virhe|fel:|feil:|fejl|eroare|ошибк|сбой|помилк|σφάλμα|lỗi|错误|錯誤|失败|失敗|エラー|오류|실패"
)
_DIFF = re.compile(r"^(?:diff --git |@@ -\d+(?:,\d+)? \+\d)", re.MULTILINE)

MOST_LINES = 30_000
"""Work line by line on more than this would miss its deadline, and slow other requests meanwhile."""


def has_too_many_lines(text: str) -> bool:
    return len(text) > MOST_LINES and text.count("\n") > MOST_LINES


def is_alarming(line: str) -> bool:
    """Whether it may report a failure. Errs towards yes."""
    return _ALARM.search(line.lower()) is not None


def alarms(text: str) -> Iterator[tuple[int, str]]:
    """The index of each line that may report a failure, and the word that suggests it."""
    text, index, at = text.lower(), 0, 0
    while found := _ALARM.search(text, at):
        index += text.count("\n", at, found.start())
        yield index, found[0]
        if (at := text.find("\n", found.start())) < 0:
            return


def alarming_lines(text: str) -> Iterator[int]:
    return (index for index, _ in alarms(text))


def holds_diff(text: str) -> bool:
    return ("@@ -" in text or "diff --git " in text) and _DIFF.search(text) is not None


def span(unit: str, first: int, last: int) -> str:
    return f"{unit} {first}" if first == last else f"{unit}s {first}-{last}"


def way_back(marker: str) -> str:
    """Tells the model that nothing is wrong, and how to get what is missing."""
    return f"the source is intact, {EXPAND_TOOL} returns it all: {marker}"
