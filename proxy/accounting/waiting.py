"""What a thread waits for, judged from its whole conversation."""

from collections.abc import Collection, Iterator

from proxy.cachemodel.waits import Wait, wait_after
from proxy.calls import Call
from proxy.dialects.conversation import Conversation

_WAKE_LATER = {"Monitor", "ScheduleWakeup", "spawn_agent"}
_TEAMWORK = {"SendMessage", "TeamCreate"}


def wait_in(
    conversation: Conversation, stop_reason: str, tools: Collection[str], terminal_tools: Collection[str]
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


def _calls_of_this_turn(conversation: Conversation) -> Iterator[Call]:
    for message in reversed(conversation.messages):
        if message.role == "user" and not message.results:
            return
        yield from message.calls
