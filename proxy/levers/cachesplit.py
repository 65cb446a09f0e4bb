from collections.abc import Sequence

from proxy.dialects.anthropic import marks
from proxy.levers.base import Decision, Effect, Gain, Lever, Outgoing, Receipt, Situation
from proxy.tokens import count_recurring, estimate_tokens

_SNAPSHOT_STARTS = ("Recent commits:", "Current branch: ", "gitStatus:", "Here is a snapshot of the current directory")
_MIN_STABLE_TOKENS = 1024


class Cachesplit(Lever):
    """Part a system prompt's git snapshot from the instructions before it, so that a new session finds those cached."""

    name = "cachesplit"
    gates = {
        "thread_not_split": "The thread began without a split, and keeps what it began with",
        "no_breakpoint": "The system prompt had no cache mark",
        "no_volatile_tail": "The system prompt had no part that changes between sessions",
        "below_min_tokens": "The stable part was too short to be cached",
    }
    order = 30
    per_thread = True
    line = "cachesplit_saved_usd"

    def decide(self, situation: Situation) -> Decision | None:
        return situation.conversation.dialect.takes_cache_marks or None

    def why_not(self, situation: Situation, decision: Decision | None) -> str:
        point = split_point(situation.conversation.system.blocks) if decision else "thread_not_split"
        return point if isinstance(point, str) else "no_breakpoint"

    @classmethod
    def apply(cls, decision: Decision, outgoing: Outgoing) -> Effect | None:
        system = outgoing.conversation.system
        if not system.marks or isinstance(point := split_point(system.blocks), str):
            return None
        marks.split_system(outgoing.draft, *point)
        return Effect()

    @classmethod
    def saved(cls, receipt: Receipt) -> Gain:
        """The hit is ours only if the snapshot moved, and the stable half was read and not written."""
        blocks, entry, usage, rates = receipt.conversation.system.blocks, receipt.entry, receipt.usage, receipt.rates
        if not receipt.effect or isinstance(point := split_point(blocks), str):
            return Gain()
        stable = round(count_recurring(blocks[point[0]][: point[1]]) * receipt.scale)
        moved = not entry.parent or entry.parent.record.preamble.system != entry.record.preamble.system
        credited = moved and not receipt.repeated and usage.cache_read >= stable > usage.cache_write
        usd = stable * (max(rates.cache_write, rates.input) - rates.cache_read) if credited else 0.0
        return Gain(usd=usd, facts={"split_stable_tokens": stable, "split_tail_moved": moved})


def split_point(blocks: Sequence[str]) -> tuple[int, int] | str:
    """Which block to cut and where, or a gate. Running threads repeat this on every request, so it can never change."""
    gate = "no_volatile_tail"
    for index, text in enumerate(blocks):
        if starts := [at for phrase in _SNAPSHOT_STARTS if (at := text.find(phrase)) >= 0]:
            offset = text.rfind("\n", 0, min(starts)) + 1
            if estimate_tokens(text[:offset]) >= _MIN_STABLE_TOKENS:
                return index, offset
            gate = "below_min_tokens"
    return gate
