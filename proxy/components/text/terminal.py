"""What a program writes for a terminal's benefit."""

import re

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[()][0-9A-B]|[78=>])")


def without_escapes(text: str) -> str:
    return _ESCAPE.sub("", text) if "\x1b" in text else text
