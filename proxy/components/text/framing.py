"""Parts an output from what the agent wrapped round it, which no component may change."""

import re
from typing import NamedTuple

_OPENING = re.compile(
    r"""
    Exit\ code:?\ -?\d+\n(?!Wall\ time)                                # Claude Code
    | OBSERVATION:\r?\n                                                # SWE-agent
    | <returncode>-?\d+</returncode>\n<output>\n                       # mini-swe-agent
    | (?:Command:\ (?s:.{1,4000}?)\n)?                                 # Codex
      (?:(?:Chunk\ ID|Wall\ time|Exit\ code|Process|Script|Original\ token|Total\ output)\b.*\n){1,6}Output:\n
    """,
    re.VERBOSE,
)
_FAILED = re.compile(r"^(?:Exit code:? |Process exited with code |<returncode>)-?[1-9]|^Script failed", re.MULTILINE)
_REMINDER_OPENS, _REMINDER_CLOSES = "<system-reminder>", "</system-reminder>"
_MOST_REMINDERS = 8


class Framed(NamedTuple):
    opening: str
    body: str
    closing: str

    def around(self, body: str) -> str:
        return f"{self.opening}{body}{self.closing}"

    @property
    def failed(self) -> bool:
        """Whether the agent gives an exit status other than zero."""
        return _FAILED.search(self.opening) is not None

    @property
    def first_line(self) -> int:
        """The number of the body's first line in the whole output."""
        return self.opening.count("\n") + 1


def unframe(text: str) -> Framed:
    """The closing part takes the body's final line breaks too."""
    start = opening.end() if (opening := _OPENING.match(text)) else 0
    body = text[start:]
    for _ in range(_MOST_REMINDERS):
        if not body[-40:].rstrip().endswith(_REMINDER_CLOSES) or (at := body.rfind(_REMINDER_OPENS)) < 0:
            break
        body = body[:at]
    if text.startswith("<returncode>"):
        body = body.removesuffix("</output>")
    body = body.rstrip("\r\n")
    return Framed(text[:start], body, text[start + len(body) :])
