"""Why a request missed the cache, and why nothing was removed from it."""

from proxy.accounting.baseline import CacheCoverage
from proxy.cachemodel.misses import SincePrevious, classify
from proxy.outcome import Accounting, CacheMiss, CacheMissDetail, Uncompressed
from proxy.pipeline.request import Prepared, Shaped
from proxy.usage import Usage

UNCHANGED: dict[str, tuple[str, str]] = {
    "compacted": ("Made smaller", "At least one step removed tokens."),
    "bypassed": (
        "Bypassed",
        "Left alone on purpose: the client asked for that, the preset has no steps, or the session is in the holdout.",
    ),
    "observed": ("Observed only", "In observe mode a request goes out unchanged."),
    "no_messages": ("No messages", "The request held no conversation."),
    "no_tool_output": ("No tool output", "The steps work on tool results, and there were none."),
    "no_candidate": ("Nothing to work on", "No step recognised any of the tool results."),
    "bound_thread": (
        "Left whole",
        "This model binds its thinking to the history, so the default preset edits nothing.",
    ),
    "cache_frozen": ("Already cached", "Changing cached text would have cost more than it saved."),
    "found_nothing": ("Nothing worth removing", "The steps looked, and declined."),
    "reverted": ("Edit undone", "An edit would have made the request larger, or its step failed."),
}
"""A label and a meaning for each `Uncompressed`, and for `compacted` and `observed`, which the page adds."""
CACHE_OUTCOMES: dict[CacheMiss, tuple[str, str]] = {
    "hit": ("Hit", "The provider served the prompt from its cache."),
    "cold_start": ("Cold start", "The first request of a conversation has nothing to hit. This is not a failure."),
    "ttl_expiry": ("Expired", "The conversation was idle for longer than the cache lasts."),
    "prefix_change": (
        "Prompt changed",
        "Text that was already cached changed, so all that follows it was billed again.",
    ),
    "unknown": ("Unknown", "No cause can be seen. The prompt may be too short to cache, or the provider may not say."),
}
"""A label and a meaning."""
PROMPT_CHANGES: dict[CacheMissDetail, str] = {
    "tools_changed": "The agent changed its list of tools.",
    "system_changed": "The agent changed its system prompt.",
    "attribution_block": "Claude Code's attribution block changed, and this upstream does not ignore it. "
    "Set CLAUDE_CODE_ATTRIBUTION_HEADER=0 to leave it out.",
    "history_changed": "The agent changed its earlier messages, as it does when it compacts them.",
    "revision": "It was context-guru that revised earlier messages. What that cost is taken off the saving.",
}
"""What it was that changed, when the prompt did."""
ACCOUNTING: dict[Accounting, tuple[str, str]] = {
    "complete": ("Complete", "The provider reported its usage, and the model has a price."),
    "estimated": (
        "Estimated",
        "The stream ended before the provider reported its usage, so what was relayed was counted here.",
    ),
    "partial": ("Partial", "Some usage, or the model's price, is missing. The cost is unknown."),
    "missing": ("Missing", "The provider reported no usage. The cost is unknown."),
}
"""A label and a meaning."""

# A component that answers with one of these never looked at the text.
_NOT_A_CANDIDATE = (
    "below_",
    "skip_file_read",
    "instructions",
    "exempt_tool",
    "unknown_call",
    "user_message",
    "no_recovery_tool",
)


def cache_miss(shaped: Shaped, coverage: CacheCoverage, usage: Usage) -> tuple[CacheMiss, CacheMissDetail]:
    entry, previous = shaped.entry, shaped.entry.parent
    if entry.record.rewritten:
        return classify(SincePrevious(idle_seconds=0, lifetime=0, changed="history_changed"), hit=coverage.hit)
    if not previous:
        return classify(None, hit=coverage.hit)
    now, before = entry.record.preamble, previous.record.preamble
    changes: list[tuple[bool, CacheMissDetail]] = [
        (now.tools != before.tools, "tools_changed"),
        (now.system != before.system, "system_changed"),
        (entry.record.revised_from is not None, "revision"),
        (now.attribution != before.attribution, "attribution_block"),
    ]
    uncached = not previous.record.lifetime or (
        shaped.cache_lifetime.explicit and not usage.cache_read + usage.cache_write
    )
    since = SincePrevious(
        idle_seconds=entry.sent_at - previous.sent_at,
        lifetime=0 if uncached else shaped.cache_lifetime.seconds or previous.record.lifetime,
        model_changed=previous.record.model != entry.record.model,
        changed=next((detail for changed, detail in changes if changed), ""),
    )
    return classify(since, hit=coverage.hit)


def uncompressed(prepared: Prepared) -> Uncompressed:
    shaped, conversation, runs = prepared.shaped, prepared.conversation, prepared.runs
    if shaped and (shaped.history.edits or shaped.history.folds):
        return ""
    if conversation is None or not conversation.messages:
        return "no_messages"
    if shaped is None or not prepared.request.steps or shaped.entry.record.settings.arm == "control":
        return "bypassed"
    if any(run.reverted for run in runs):
        return "reverted"
    answers = [index for index, message in enumerate(conversation.facts) if message.results]
    if answers and answers[-1] < shaped.entry.record.new_from:
        return "cache_frozen"
    gates = [gate for run in runs if run.kind in ("lossless", "offload") for gate in run.gates]
    if answers and "bound_thread" in gates:
        return "bound_thread"
    if not answers and set(gates) <= {"bound_thread"}:
        return "no_tool_output"
    return "no_candidate" if all(gate.startswith(_NOT_A_CANDIDATE) for gate in gates) else "found_nothing"
