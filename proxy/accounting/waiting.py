"""What a thread waits for, judged from its whole conversation."""

from collections.abc import Collection, Sequence
from itertools import takewhile

from proxy.accounting.completed import Completed
from proxy.cachemodel.waits import Wait, wait_after
from proxy.dialects.facts import MessageFacts


def waiting_for(completed: Completed) -> Wait:
    """A turn that ends may have left work running, which will wake the thread before a person does."""
    prepared = completed.prepared
    if completed.failed or not completed.replies or not (conversation := prepared.conversation):
        return "retry"
    if prepared.identity.side:
        return "done"
    reply, config = completed.replies[-1], prepared.request.caller.config.cache
    tools = [part.call.name for part in reply.of_kind("call") if part.call]
    return wait_after_messages(conversation.facts, reply.stop_reason, tools, config.keepalive_terminal_tools)


def wait_after_messages(
    messages: Sequence[MessageFacts], stop_reason: str, tools: Collection[str], terminal_tools: Collection[str] = ()
) -> Wait:
    """`tools` are those that the reply to `messages` calls."""
    wait = wait_after(stop_reason, tools, terminal_tools)
    if tools or wait != "human":
        return wait
    if not any(message.left_running for message in messages):
        return "no_tool_yet"
    this_turn = takewhile(lambda message: message.role != "user" or message.results, reversed(messages))
    left = {message.left_running for message in this_turn}
    return "background" if "background" in left else "teammate" if "teammate" in left else "human"
