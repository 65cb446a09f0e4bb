"""The cache marks that we add to the client's own. They are placed anew on each request."""

from typing import Literal

from proxy.cachemodel.lifetimes import FIVE_MINUTES, HOUR
from proxy.dialects.anthropic import marks
from proxy.dialects.conversation import Conversation
from proxy.levers.base import Decision, Effect, Gain, Lever, Offer, Outgoing, Receipt, Situation
from proxy.usage import Usage

_SPACING = 16


class RevisionMarks(Lever):
    """Mark the last message that a revision changed, so that the next revision reads up to there."""

    name = "revision_marks"
    order = 80
    built_in = True

    def decide(self, situation: Situation) -> Decision | None:
        revised = situation.previous is not None and situation.previous.record.anchor is not None
        may_revise = any(step.kind == "history" for step in situation.steps)
        return ((revised or may_revise) and situation.conversation.dialect.takes_cache_marks) or None

    @classmethod
    def apply(cls, decision: Decision, outgoing: Outgoing) -> Effect | None:
        conversation, draft, entry = outgoing.conversation, outgoing.draft, outgoing.entry
        spare, marked = conversation.spare_marks, {index for index, _ in conversation.message_marks}
        if entry.record.anchor is None or not (spare and marked):
            return None
        anchors = [entry.record.anchor]
        old_anchor = entry.parent.record.anchor if entry.parent else None
        if old_anchor is not None and old_anchor < (entry.record.revised_from or 0):
            anchors.insert(0, old_anchor)
        anchors = [index for index in anchors if index not in marked and index < max(marked)]
        if len(anchors) > spare and len(conversation.system.marks) > 1:
            marks.borrow_from_system(draft)
        for index in anchors:
            marks.add(draft, index, next(ttl for at, ttl in conversation.message_marks if at > index))
        return Effect()


class Cacheinject(Lever):
    """Add cache marks for a client that sets too few. Claude Code sets its own, and gains nothing."""

    name = "cacheinject"
    gates = {
        "no_markable_block": "No block could take a cache mark",
        "no_spare_breakpoint": "The agent had used every cache mark that the provider allows",
    }
    order = 81

    ttl: Literal["5m", "1h"] = "5m"
    """The lifetime to ask for, where the client's own marks allow it."""

    def decide(self, situation: Situation) -> Decision | None:
        return (HOUR if self.ttl == "1h" else FIVE_MINUTES) if situation.conversation.spare_marks else None

    def why_not(self, situation: Situation, decision: Decision | None) -> str:
        return "no_markable_block" if decision else "no_spare_breakpoint"

    @classmethod
    def offer(cls, decision: Decision, conversation: Conversation) -> Offer:
        return Offer(longest_lifetime=decision)

    @classmethod
    def apply(cls, decision: Decision, outgoing: Outgoing) -> Effect | None:
        conversation, previous = outgoing.conversation, outgoing.entry.parent
        length, unchanged = len(conversation.messages), previous.record.length if previous else 0
        most_useful_first = (length - 1, unchanged - 1, *reversed(range(_SPACING, length, _SPACING)))
        added = [
            marks.add(outgoing.draft, index, _fitting_lifetime(conversation, index, decision))
            for index in most_useful_first
            if index >= 0
        ]
        return Effect(starts_caching=not conversation.marks) if any(added) else None

    @classmethod
    def saved(cls, receipt: Receipt) -> Gain:
        if not (receipt.effect and receipt.effect.starts_caching):
            return Gain()
        usage, rates = receipt.usage, receipt.rates
        return Gain(usd=rates.cost(Usage(usage.prompt, output_tokens=usage.output_tokens)) - rates.cost(usage))


def _fitting_lifetime(conversation: Conversation, index: int, wanted: int) -> int:
    """Longer lifetimes must come before shorter ones."""
    later = [ttl for at, ttl in conversation.message_marks if at > index]
    earlier = conversation.marks[: len(conversation.marks) - len(later)]
    return max(later) if later else min([wanted, *earlier])
