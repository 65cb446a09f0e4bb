"""The records on one path, folded into what stands now."""

from dataclasses import dataclass, field

from proxy.dialects.rounds import Round
from proxy.ledger.ledger import Entry
from proxy.ledger.records import Edit, Fold, Record
from proxy.outputs import Place


@dataclass
class ThreadHistory:
    edits: dict[Place, Edit] = field(default_factory=dict)
    folds: list[Fold] = field(default_factory=list)
    past_folds: list[Fold] = field(default_factory=list)
    """Folds that a later one took in. Their markers can still be redeemed."""
    rounds: dict[int, list[Round]] = field(default_factory=dict)
    """By the index of the assistant turn that hides them."""
    bound_turns: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, entry: Entry | None) -> "ThreadHistory":
        history = cls()
        for step in entry.path() if entry else ():
            history.add(step.record)
        return history

    def add(self, record: Record) -> None:
        if not (record.edits or record.folds or record.rounds or record.bound_turns):
            return
        for edit in record.edits:
            self.edits[edit.place] = edit
        for fold in record.folds:
            self.past_folds += [old for old in self.folds if old.start < fold.stop and fold.start < old.stop]
            self.folds = [*(old for old in self.folds if old not in self.past_folds), fold]
        if record.rounds:
            self.rounds[record.length] = record.rounds
        self.bound_turns += record.bound_turns

    def folded(self) -> set[int]:
        return {index for fold in self.folds for index in range(fold.start, fold.stop)}

    def recovered(self) -> set[str]:
        """The markers that the model has redeemed."""
        return {call.marker for rounds in self.rounds.values() for round_ in rounds for call in round_.calls}
