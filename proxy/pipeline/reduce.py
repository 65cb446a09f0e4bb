"""Takes each new output through the reducers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from proxy.calls import UNKNOWN_CALL, Source
from proxy.components.base import Component, Declined, Reducer, Rewrite
from proxy.components.text.embedded import embedded_output
from proxy.dialects.messages import Slot
from proxy.dialects.spans import dumps
from proxy.ledger.records import Edit
from proxy.markers import MARKER, marker
from proxy.outputs import Place, ToolOutput
from proxy.pipeline.trace import StepTrace
from proxy.pipeline.view import Thread
from proxy.pipeline.watchdog import Work, attempt


def accept(component: Component, trace: StepTrace, answer: Rewrite | Declined, before: str, sign: str) -> str | None:
    """The new text, with `sign` in it if something was lost, unless it is no shorter than `before`."""
    if isinstance(answer, Declined):
        trace.decline(answer.gate, answer.detail)
        return None
    text = answer.text if sign in answer.text else f"{answer.text}\n{sign}"
    if len(text) < len(before) and text.strip():
        trace.mutated = True
        trace.decline(answer.event)
        return text
    if len(answer.text.replace(sign, "")) > len(before):
        trace.reverted = True
        trace.decline("grew")
    else:
        trace.decline("marker_no_win" if component.loses else "no_gain")
    return None


def unmarked_length(text: str, sign: str) -> int:
    return len(text) - (text.count(sign) * len(sign) if sign else 0)


def reduce_new(
    thread: Thread, reducers: Sequence[Reducer], traces: dict[str, StepTrace], edits: list[Edit]
) -> Work[None]:
    messages = thread.conversation.messages
    for index in range(thread.new_from, len(messages)):
        raw = thread.conversation.raw(index)
        for number, slot in enumerate(messages[index].slots):
            found = _output_in(thread, slot, Place(index, number))
            if found and (edit := (yield from _reduce(thread, reducers, traces, slot, *found))):
                # A text that cannot be found in its bytes must fail here, before it is recorded.
                messages[index].span_of(number, raw)
                edits.append(edit)


def _output_in(thread: Thread, slot: Slot, place: Place) -> tuple[ToolOutput, slice] | None:
    if slot.kind == "output":
        call = thread.call_answered(place.message, slot.call_id)
        return ToolOutput(slot.text, call, slot.text, slot.is_error, place=place), slice(0, len(slot.text))
    before = thread.conversation.messages[place.message - 1] if slot.kind == "words" and place.message else None
    if before and before.role == "assistant" and (found := embedded_output(slot.text, before.said)):
        call, start, end = found
        return ToolOutput(slot.text[start:end], call, slot.text[start:end], place=place), slice(start, end)
    return None


def _reduce(
    thread: Thread,
    reducers: Sequence[Reducer],
    traces: dict[str, StepTrace],
    slot: Slot,
    output: ToolOutput,
    within: slice,
) -> Work[Edit | None]:
    protection = thread.protections.gate(output.call, slot.marker_id)
    shares: dict[str, int] = {}
    details: dict[str, str] = {}
    used_sign = ""
    for reducer in reducers:
        trace = traces[reducer.name]
        if gate := protection or _gate(thread, reducer, slot, output):
            trace.decline(gate)
            continue
        sign = (used_sign or marker(slot.marker_id, brief=True)) if reducer.loses else ""
        if sign and sign != output.marker:
            output = replace(output, marker=sign)
        answer = yield from attempt(reducer, trace, partial(reducer.reduce, output, thread))
        # A later component may not cut out the marker that an earlier one left.
        if (text := accept(reducer, trace, answer, output.text, sign or used_sign)) is not None:
            used_sign = sign or used_sign
            shares[reducer.name] = unmarked_length(output.text, used_sign) - unmarked_length(text, used_sign)
            details |= {reducer.name: answer.detail} if answer.detail else {}
            output = replace(output, text=text)
    if slot.kind == "output" and output.call is not UNKNOWN_CALL:
        thread.settled.append(replace(output, protected=True) if protection else output)
    if not shares:
        return None
    whole = slot.text[: within.start] + output.text + slot.text[within.stop :]
    return Edit(dumps(whole), shares, used_sign, output.place, details=details)


def _gate(thread: Thread, reducer: Reducer, slot: Slot, output: ToolOutput) -> str:
    if output.call.source is Source.FILE_READ and not reducer.takes_file_reads:
        return "skip_file_read"
    if not reducer.loses:
        return ""
    if slot.kind == "words":
        return "user_message"
    if not thread.redeemable:
        return "no_recovery_tool"
    return "already_marked" if "<<cg:" in slot.text and MARKER.search(slot.text) else ""
