"""Runs a reducer on one output, without the pipeline."""

from proxy.calls import Call
from proxy.components.base import Declined
from proxy.outputs import ToolOutput
from tests.support.history import MARKER, History

REMINDER = "\n\n<system-reminder>\n1200 tokens used\n</system-reminder>\n"
CODEX_HEADER = "Chunk ID: 8d655a\nWall time: 0.1 seconds\nProcess exited with code 0\nOutput:\n"


def bash(command):
    return Call("c", "Bash", {"command": command})


def read(path="/src/app.py", **arguments):
    return Call("c", "Read", {"file_path": path, **arguments})


def answer(component, text, call=None, thread=None, **flags):
    output = ToolOutput(text, call or bash("./job"), **{"original": text, "marker": MARKER} | flags)
    return component.reduce(output, thread or History())


def reduced(component, text, call=None, thread=None, **flags):
    """The new text, or the gate."""
    result = answer(component, text, call, thread, **flags)
    return result.gate if isinstance(result, Declined) else result.text


def source(count, name="total"):
    return [
        f"    {name}_{number} = add({name}_{number - 1}, price_of(item_{number}))" for number in range(1, count + 1)
    ]


def numbered(lines, first=1, gutter="{}\t"):
    return "\n".join(gutter.format(number) + line for number, line in enumerate(lines, first))
