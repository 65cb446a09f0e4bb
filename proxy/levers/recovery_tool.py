from proxy.dialects.conversation import Conversation
from proxy.dialects.messages import FRAMING_TOKENS
from proxy.levers.base import PREAMBLE, Decision, Effect, Lever, Offer, Outgoing, Situation
from proxy.markers import EXPAND_TOOL
from proxy.tokens import count_recurring


class RecoveryTool(Lever):
    """Give the model a tool that brings back the text behind a marker."""

    name = "recovery_tool"
    order = 20
    per_thread = True
    built_in = True
    line = "expand_tool_usd"

    def decide(self, situation: Situation) -> Decision | None:
        conversation = situation.conversation
        needed = any(step.loses for step in situation.steps)
        wanted = situation.recovery == "always" or (situation.recovery == "auto" and needed)
        callable_ = conversation.dialect.tool_choice(conversation) in ("", "auto")
        return True if wanted and callable_ and not situation.detached and _fits(conversation) else None

    @classmethod
    def offer(cls, decision: Decision, conversation: Conversation) -> Offer:
        return Offer(recovers=_fits(conversation))

    @classmethod
    def apply(cls, decision: Decision, outgoing: Outgoing) -> Effect | None:
        conversation, draft, dialect = outgoing.conversation, outgoing.draft, outgoing.conversation.dialect
        if not _fits(conversation):
            return None
        draft.tools = dialect.with_expand_tool(draft.tools or conversation.tools.raw)
        definition = dialect.expand_tool.decode()
        return Effect(fewer_tokens=lambda: [(PREAMBLE, -count_recurring(definition) - FRAMING_TOKENS)])


def _fits(conversation: Conversation) -> bool:
    return conversation.dialect.can_hide_rounds(conversation) and EXPAND_TOOL not in conversation.tools.names
