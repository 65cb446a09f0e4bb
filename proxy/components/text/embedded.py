"""Finds tool output that an agent sends as a user message, as mini-swe-agent does."""

import re

from proxy.calls import Call

_OPENING = re.compile(
    r"<returncode>-?\d+</returncode>\n(?:<output>|<warning>\n[^<]{0,2000}</warning>\s*(<output_head>))\n"
)
_ACTION = re.compile(r"^```(?:bash|sh|mswea_bash_command)[ \t]*\n", re.MULTILINE)


def embedded_output(text: str, previous_assistant_text: str) -> tuple[Call, int, int] | None:
    """The call, and the start and end of its output in `text`.

    None unless the whole message is the agent's template and answers exactly one command, so that nothing a person
    typed is taken for output.
    """
    if not (opening := _OPENING.match(text)):
        return None
    closing = "</output_tail>" if opening[1] else "</output>"
    end = text.find(closing, opening.end())
    if end < 0 or text[end + len(closing) :].strip():
        return None
    _, *actions = _ACTION.split(previous_assistant_text, maxsplit=2)
    if len(actions) != 1:
        return None
    return Call("", "bash", {"command": actions[0].partition("\n```")[0].strip()}), opening.end(), end
