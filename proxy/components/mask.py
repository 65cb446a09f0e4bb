from collections.abc import Sequence
from functools import partial

from pydantic import NonNegativeInt, PositiveInt

from proxy.components.base import Declined, Proposal, Reviser, Rewrite, ThreadView
from proxy.components.selection.aging import NOTE_TOKENS, older_than, removable, subject
from proxy.outputs import ToolOutput
from proxy.tokens import CHARACTERS_PER_TOKEN


class Mask(Reviser):
    """Replaces all but the newest outputs with a one-line preview."""

    name = "mask"
    loses = "all but the start of each output older than the newest three"

    keep_recent: NonNegativeInt = 3
    """The newest outputs, which always stay."""
    min_tokens: PositiveInt = 100
    """Smaller outputs stay."""
    keep_head_chars: NonNegativeInt = 96
    """The length of the preview."""

    def propose(self, thread: ThreadView) -> Sequence[Proposal] | Declined:
        old = older_than(self.keep_recent, thread.outputs)
        if not old:
            return Declined("within_keep_recent")
        after = NOTE_TOKENS + self.keep_head_chars // CHARACTERS_PER_TOKEN
        worth = removable(old, max(self.min_tokens, after + 1))
        return [Proposal(output, after, partial(self._preview, output)) for output in worth] or Declined(
            "below_min_tokens"
        )

    def _preview(self, output: ToolOutput, marker: str) -> Rewrite:
        head = " ".join((output.original or output.text)[: self.keep_head_chars].split())
        began = f"; it began: {head}…" if head else ""
        return Rewrite(f"[Old {subject(output)} removed{began}] {marker}")
