from proxy.cachemodel.compaction import WINDOW_LINE, told_window
from proxy.dialects.spans import dumps
from proxy.levers.base import Decision, Effect, Lever, Outgoing, Situation
from proxy.tokens import count_recurring

_KEEP_INSTRUCTIONS = (
    "\n\nIn the summary, repeat word for word every instruction from the user that still applies, above all those "
    "on how to work and on what not to do, including any that an earlier summary repeats."
)


class CompactWindow(Lever):
    """The agent was told to compact earlier, so ask each summary to keep the user's standing instructions.

    The window itself is set where the agent starts, and `proxy.cachemodel.compaction` counts what it saves.
    """

    name = "compact_window"
    # Before any other lever changes the message, since it starts from the client's bytes.
    order = 5
    built_in = True
    line = WINDOW_LINE

    def decide(self, situation: Situation) -> Decision | None:
        conversation = situation.conversation
        if not (situation.compacting and told_window(situation.headers)) or situation.detached:
            return None
        at = max((at for at, message in enumerate(conversation.facts) if message.role != "system"), default=0)
        slots = conversation.messages[at].slots
        # A client that caches this message means to go on from it, and the sentence would then be missing.
        if not slots or slots[-1].kind != "words" or any(index >= at for index, _ in conversation.message_marks):
            return None
        return {"message": at, "slot": len(slots) - 1, "add": _KEEP_INSTRUCTIONS}

    @classmethod
    def apply(cls, decision: Decision, outgoing: Outgoing) -> Effect | None:
        at, slot, sentence = decision["message"], decision["slot"], decision["add"]
        # It was folded, or holds the answer to a hidden call.
        if at in outgoing.draft.replaced:
            return None
        asked = outgoing.conversation.messages[at].slots[slot].text
        outgoing.draft.set_texts(at, {slot: dumps(asked + sentence)})
        return Effect(fewer_tokens=lambda: [(at, -count_recurring(sentence))])
