"""What a thread waits for, judged from its whole conversation."""

from collections.abc import Collection, Iterator, Sequence

from proxy.accounting.completed import Completed
from proxy.cachemodel.waits import Wait, wait_after
from proxy.calls import Call
from proxy.dialects.messages import Message

_WAKE_LATER = {"Monitor", "ScheduleWakeup", "spawn_agent"}
_TEAMWORK = {"SendMessage", "TeamCreate"}


def waiting_for(completed: Completed) -> Wait:
    """A turn that ends may have left work running, which will wake the thread before a person does."""
    prepared = completed.prepared
    if completed.failed or not completed.replies or not (conversation := prepared.conversation):
        return "retry"
    if prepared.identity.side:
        return "done"
    reply, config = completed.replies[-1], prepared.request.caller.config.cache
    tools = [part.call.name for part in reply.of_kind("call") if part.call]
    return wait_after_messages(conversation.messages, reply.stop_reason, tools, config.keepalive_terminal_tools)


def wait_after_messages(
    messages: Sequence[Message], stop_reason: str, tools: Collection[str], terminal_tools: Collection[str] = ()
) -> Wait:
    """`tools` are those that the reply to `messages` calls."""
    wait = wait_after(stop_reason, tools, terminal_tools)
    if tools or wait != "human":
        return wait
    if not any(message.calls for message in messages):
        return "no_tool_yet"
    calls = list(_calls_of_this_turn(messages))
    if any(call.name in _WAKE_LATER or call.input.get("run_in_background") is True for call in calls):
        return "background"
    return "teammate" if any(call.name in _TEAMWORK for call in calls) else "human"


def _calls_of_this_turn(messages: Sequence[Message]) -> Iterator[Call]:
    for message in reversed(messages):
        if message.role == "user" and not message.results:
            return
        yield from message.calls
