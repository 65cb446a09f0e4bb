from collections.abc import Sequence
from functools import partial

from pydantic import NonNegativeInt, PositiveInt

from proxy.components.base import Declined, Proposal, Reviser, Rewrite, ThreadView
from proxy.components.selection.aging import NOTE_TOKENS, older_than, removable, subject
from proxy.outputs import ToolOutput

_FILE_WRITERS = frozenset(
    {"write", "edit", "multiedit", "notebookedit", "apply_patch", "str_replace_editor", "str_replace_based_edit_tool"}
)


class Sweep(Reviser):
    """Puts old outputs, and the text of old writes and edits, behind markers once carrying them costs more."""

    name = "sweep"
    loses = "outputs older than the newest ten, and the text of writes and edits of that age"
    gates = {"input_swept": "It removed the text of an old write or edit"}

    keep_recent: NonNegativeInt = 10
    """The newest outputs, which always stay."""
    min_tokens: PositiveInt = 100
    """Smaller texts stay."""
    inputs: bool = True
    """Also remove the text that old calls wrote to files (Anthropic's API only)."""

    def propose(self, thread: ThreadView) -> Sequence[Proposal] | Declined:
        old = older_than(self.keep_recent, thread.outputs)
        if not old:
            return Declined("within_keep_recent")
        proposals = [
            Proposal(text, NOTE_TOKENS, partial(_output_note, text)) for text in removable(old, self.min_tokens)
        ]
        if self.inputs:
            written = removable(_written_before(old[-1].place.message, thread), self.min_tokens)
            proposals += [Proposal(text, NOTE_TOKENS, _input_note) for text in written]
        return proposals or Declined("below_min_tokens")


def _written_before(message: int, thread: ThreadView) -> list[ToolOutput]:
    return [text for text in thread.inputs if text.place.message < message and text.call.name.lower() in _FILE_WRITERS]


def _output_note(output: ToolOutput, marker: str) -> Rewrite:
    return Rewrite(f"[Old {subject(output)} removed] {marker}")


def _input_note(marker: str) -> Rewrite:
    # Says who removed it, or the model may learn to write such notes into files.
    return Rewrite(f"[You sent the full text; the proxy removed it later] {marker}", event="input_swept")
