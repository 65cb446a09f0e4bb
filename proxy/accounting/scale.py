"""Learns how many tokens a model bills for each o200k token of tool output."""

from cachetools import LRUCache

from proxy.accounting.differences import Sizes
from proxy.pipeline.request import Shaped
from proxy.usage import Usage

_PLAUSIBLE = (0.5, 2.5)
_SMALLEST_SAMPLE = 300
_MEMORY = 0.95


class Scales:
    """A prompt also holds framing, images and thinking, which cannot be counted here. Its growth over one tool result,
    less the reply that called for it, holds none of them."""

    def __init__(self) -> None:
        self._samples: LRUCache[str, tuple[float, float, bool]] = LRUCache(256)
        self._whole: LRUCache[str, float] = LRUCache(256)

    def learn(self, shaped: Shaped, sizes: Sizes, usage: Usage, before: Usage | None) -> float:
        conversation, model = shaped.conversation, shaped.conversation.model
        opaque = bool(conversation.leads or conversation.continues or any(m.opaque for m in conversation.facts))
        billed, counted, doubtful = self._samples.get(model, (0.0, 0.0, False))
        if sample := _growth(shaped, sizes, usage, before):
            billed, counted, doubtful = billed * _MEMORY + sample[0], counted * _MEMORY + sample[1], doubtful or opaque
            self._samples[model] = billed, counted, doubtful
        own = min(max(usage.prompt / max(1, sizes.total), _PLAUSIBLE[0]), _PLAUSIBLE[1])
        if not opaque:
            self._whole[model] = own
        if counted and not doubtful:
            return billed / counted
        # Thinking that is carried over may swell the growth too, so the least is taken.
        return min(billed / counted if counted else own, self._whole.get(model, _PLAUSIBLE[1]))


def _growth(shaped: Shaped, sizes: Sizes, usage: Usage, before: Usage | None) -> tuple[int, int] | None:
    record, previous, conversation = shaped.entry.record, shaped.entry.parent, shaped.conversation
    if not previous or not before or not conversation.replies or record.revised_from is not None:
        return None
    turn = conversation.replies[-1]
    new, counted = conversation.facts[turn.stop :], sum(sizes.sent[turn.stop :])
    unchanged = (previous.record.length, previous.record.model, previous.record.preamble)
    if unchanged != (turn.start, record.model, record.preamble) or counted < _SMALLEST_SAMPLE:
        return None
    billed = usage.prompt - before.prompt - before.output_tokens
    clean = new[0].results and not any(message.opaque for message in new)
    return (billed, counted) if clean and _PLAUSIBLE[0] <= billed / counted <= _PLAUSIBLE[1] else None
