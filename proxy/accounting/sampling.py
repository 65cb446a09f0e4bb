"""Puts off the count of a long thread that is new to this worker, as after a restart.

Counting it at once takes as long as accounting for dozens of requests, which in a rush would go unmeasured.
"""

from bisect import bisect
from itertools import accumulate

from proxy.pipeline.request import Shaped

_LONG_TOKENS = 20_000
_SAMPLES, _ENOUGH_TOKENS = 8, 5000


def estimate_long_past(shaped: Shaped) -> None:
    """Judges the old messages by a sample of them. What is new or edited is always counted."""
    conversation, facts = shaped.conversation, shaped.conversation.facts
    if shaped.history.folds or not conversation.replies:
        return
    edited = {place.message for place in shaped.history.edits}
    past = [at for at in range(conversation.replies[-1].start) if facts[at].tokens is None and at not in edited]
    ends = list(accumulate(facts[at].estimate for at in past))
    if not ends or ends[-1] < _LONG_TOKENS:
        return
    if sum(each.estimate for each in facts if each.tokens is not None) < _ENOUGH_TOKENS:
        # Evenly through the text, so that a long message is the likelier to be picked.
        for sample in range(_SAMPLES):
            conversation.messages.count_tokens(past[bisect(ends, ends[-1] * (sample + 0.5) / _SAMPLES)])
    counted = [each for each in facts if each.tokens is not None]
    ratio = sum(each.tokens or 0 for each in counted) / sum(each.estimate for each in counted)
    conversation.messages.estimated = {at: round(facts[at].estimate * ratio) for at in past}
