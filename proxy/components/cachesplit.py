from collections.abc import Sequence

from proxy.components.base import Component, Declined
from proxy.tokens import estimate_tokens

_SNAPSHOT_STARTS = ("Recent commits:", "Current branch: ", "gitStatus:", "Here is a snapshot of the current directory")
_MIN_STABLE_TOKENS = 1024


class Cachesplit(Component):
    """Part a system prompt's git snapshot from the instructions before it, so that a new session finds those cached."""

    name = "cachesplit"


def split_point(blocks: Sequence[str]) -> tuple[int, int] | Declined:
    """Which block to cut, and where. Running threads repeat this on every request, so it can never change."""
    gate = "no_volatile_tail"
    for index, text in enumerate(blocks):
        if starts := [at for phrase in _SNAPSHOT_STARTS if (at := text.find(phrase)) >= 0]:
            offset = text.rfind("\n", 0, min(starts)) + 1
            if estimate_tokens(text[:offset]) >= _MIN_STABLE_TOKENS:
                return index, offset
            gate = "below_min_tokens"
    return Declined(gate)
