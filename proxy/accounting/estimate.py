"""The usage of a stream that was left before the provider reported it. It is billed all the same."""

from dataclasses import replace

from proxy.dialects.replies import Reply
from proxy.pipeline.request import Prepared
from proxy.tokens import count_tokens
from proxy.usage import Usage


def with_estimate(reply: Reply, prepared: Prepared, before: Usage | None) -> Reply:
    """It errs low: reasoning that the provider does not stream cannot be counted."""
    started = reply.usage or reply.unreported or reply.document.get("id")
    if reply.unreported is None or not started:
        return reply
    usage = reply.usage or _prompt(prepared, before)
    usage = replace(usage, output_tokens=max(usage.output_tokens, count_tokens(reply.unreported)))
    return replace(reply, usage=usage) if usage != Usage() else reply


def _prompt(prepared: Prepared, before: Usage | None) -> Usage:
    """OpenAI reports nothing until the end. What an earlier request carried is taken to be read from the cache."""
    if not (conversation := prepared.conversation):
        return Usage()
    new_from = conversation.replies[-1].start if conversation.replies else 0
    new = sum(message.estimate for message in conversation.facts[new_from:])
    previous = prepared.shaped.entry.parent if prepared.shaped else None
    if previous and before and previous.record.length == new_from:
        return Usage(new, cache_read=before.prompt)
    old = conversation.preamble_estimate + sum(message.estimate for message in conversation.facts[:new_from])
    return Usage(new, cache_read=old) if new_from else Usage(old + new)
