"""Names one earlier output in words that the model can follow. It does not always see the ids of its calls."""

from collections.abc import Sequence

from proxy.calls import Call, Source
from proxy.outputs import ToolOutput


def earlier_call(target: ToolOutput, current: Call, outputs: Sequence[ToolOutput]) -> str:
    """Such as "the earlier Bash `make`". Calls that read alike are counted back, so older ones may be pruned."""
    name = _name(target.call, current)
    alike = {
        (output.place.message, output.call.id): output.place
        for output in outputs
        if output.call.name == target.call.name and _name(output.call, current) == name
    }
    if len(alike) <= 1:
        return f"the earlier {name}"
    # An argument stands before its call's output, so this finds the call of either.
    later = [call for (_, call), place in alike.items() if place >= target.place]
    back = len(later) - later.index(target.call.id)
    return f"the {'last' if back == 1 else f'{_ordinal(back)}-last'} {name} before this call"


def part_of_output(target: ToolOutput, outputs: Sequence[ToolOutput]) -> str:
    """Empty unless its call answered with several texts."""
    parts = [output.place for output in outputs if is_same_result(output, target)]
    return f"part {parts.index(target.place) + 1} of " if len(parts) > 1 else ""


def is_same_result(one: ToolOutput, other: ToolOutput) -> bool:
    return one.place.message == other.place.message and one.call.id == other.call.id


def _name(call: Call, current: Call) -> str:
    if call.source is Source.FILE_READ and call.path and not call.command:
        return f"{call.name} of {'this file' if call.path == current.path else call.path}"
    subject = call.label.removeprefix(call.name).strip()
    return f"{call.name} `{subject}`" if subject else f"{call.name} call"


def _ordinal(number: int) -> str:
    ending = "th" if number % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{ending}"
