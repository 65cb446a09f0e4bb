"""What a thread is waiting for once a reply has ended. It says much about how long the pause will be."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from proxy.components.calls import Call
    from proxy.dialects.conversation import Conversation

Wait = Literal["own_tool", "background", "teammate", "human", "unknown", "done", "retry", "no_tool_yet"]

TURN_ENDS = ("end_turn", "max_tokens", "refusal", "stop", "completed", "length", "max_output_tokens")
_TOOL_STOPS = ("tool_use", "tool_calls")
_ASK_A_PERSON = {"AskUserQuestion", "ExitPlanMode", "request_user_input"}
_WAKE_LATER = {"Monitor", "ScheduleWakeup", "spawn_agent"}
_TEAMWORK = {"SendMessage", "TeamCreate"}


def wait_after(stop_reason: str, tools: Collection[str], terminal_tools: Collection[str] = ()) -> Wait:
    """From the reply alone."""
    if any(name in terminal_tools for name in tools):
        return "done"
    if tools or stop_reason in _TOOL_STOPS:
        return "own_tool" if _ASK_A_PERSON.isdisjoint(tools) else "human"
    return "human" if stop_reason in TURN_ENDS else "unknown"


def wait_in(
    conversation: "Conversation", stop_reason: str, tools: Collection[str], terminal_tools: Collection[str]
) -> Wait:
    """A turn that ends may have left work running, which will wake the thread before a person does."""
    wait = wait_after(stop_reason, tools, terminal_tools)
    if tools or wait != "human":
        return wait
    if not any(message.calls for message in conversation.messages):
        return "no_tool_yet"
    calls = list(_calls_of_this_turn(conversation))
    if any(call.name in _WAKE_LATER or call.input.get("run_in_background") is True for call in calls):
        return "background"
    return "teammate" if any(call.name in _TEAMWORK for call in calls) else "human"


def _calls_of_this_turn(conversation: "Conversation") -> Iterator["Call"]:
    for message in reversed(conversation.messages):
        if message.role == "user" and not message.results:
            return
        yield from message.calls
