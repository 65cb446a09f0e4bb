"""What a thread is waiting for once a reply has ended. It says much about how long the pause will be."""

from collections.abc import Collection, Mapping
from typing import Any, Literal

Wait = Literal["own_tool", "background", "teammate", "human", "unknown", "done", "retry", "no_tool_yet"]
WAITS: dict[Wait, str] = {
    "own_tool": "A tool",
    "background": "Background work",
    "teammate": "A teammate",
    "human": "You",
    "unknown": "Unknown",
    "done": "Nothing: it has finished",
    "retry": "A retry",
    "no_tool_yet": "You",
}
"""As the page says it."""

TURN_ENDS = ("end_turn", "max_tokens", "refusal", "stop", "completed", "length", "max_output_tokens")
_TOOL_STOPS = ("tool_use", "tool_calls")
_ASK_A_PERSON = {"AskUserQuestion", "ExitPlanMode", "request_user_input"}
_WAKE_LATER = {"Monitor", "ScheduleWakeup", "spawn_agent"}
_TEAMWORK = {"SendMessage", "TeamCreate"}


def left_running(calls: Collection[tuple[str, Mapping[str, Any]]]) -> Wait | None:
    """What wakes a thread whose turn ends after these calls, each a name and its arguments."""
    if any(name in _WAKE_LATER or arguments.get("run_in_background") is True for name, arguments in calls):
        return "background"
    return "teammate" if any(name in _TEAMWORK for name, _ in calls) else "human" if calls else None


def wait_after(stop_reason: str, tools: Collection[str], terminal_tools: Collection[str] = ()) -> Wait:
    """From the reply alone."""
    if any(name in terminal_tools for name in tools):
        return "done"
    if tools or stop_reason in _TOOL_STOPS:
        return "own_tool" if _ASK_A_PERSON.isdisjoint(tools) else "human"
    return "human" if stop_reason in TURN_ENDS else "unknown"
