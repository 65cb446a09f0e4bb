"""Why a request missed the cache, and why nothing was removed from it."""

from proxy.accounting.baseline import CacheCoverage
from proxy.cachemodel.misses import SincePrevious, classify
from proxy.outcome import CacheMiss, CacheMissDetail, Uncompressed
from proxy.pipeline.request import Prepared, Shaped
from proxy.usage import Usage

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
    answers = [index for index, message in enumerate(conversation.messages) if message.results]
    if answers and answers[-1] < shaped.entry.record.new_from:
        return "cache_frozen"
    gates = [gate for run in runs if run.kind in ("lossless", "offload") for gate in run.gates]
    if answers and "bound_thread" in gates:
        return "bound_thread"
    if not answers and set(gates) <= {"bound_thread"}:
        return "no_tool_output"
    return "no_candidate" if all(gate.startswith(_NOT_A_CANDIDATE) for gate in gates) else "found_nothing"
