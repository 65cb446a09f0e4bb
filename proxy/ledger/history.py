"""The records on one path, folded into what stands now."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from proxy.dialects.rounds import Round
from proxy.ledger.entry import Entry
from proxy.ledger.records import Edit, Fold, Record
from proxy.outputs import Place


@dataclass(frozen=True)
class ThreadHistory:
    edits: Mapping[Place, Edit] = field(default_factory=dict)
    folds: Sequence[Fold] = ()
    past_folds: Sequence[Fold] = ()
    """Folds that a later one took in. Their markers can still be redeemed."""
    rounds: Mapping[int, list[Round]] = field(default_factory=dict)
    """By the index of the assistant turn that hides them."""
    bound_turns: Sequence[int] = ()

    @classmethod
    def of(cls, entry: Entry | None) -> "ThreadHistory":
        records = [step.record for step in (entry.path() if entry else ())]
        # Where the start of the path has expired, any turn in it may be the bound one.
        forgotten = range(records[0].length) if records and records[0].bound_before else ()
        return cls(bound_turns=forgotten).after(records)

    def after(self, records: Iterable[Record]) -> "ThreadHistory":
        if not (records := [each for each in records if each.edits or each.folds or each.rounds or each.bound_turns]):
            return self
        folds, past_folds = list(self.folds), list(self.past_folds)
        for fold in (fold for record in records for fold in record.folds):
            past_folds += [old for old in folds if old.start < fold.stop and fold.start < old.stop]
            folds = [*(old for old in folds if old not in past_folds), fold]
        return ThreadHistory(
            {**self.edits, **{edit.place: edit for record in records for edit in record.edits}},
            folds,
            past_folds,
            {**self.rounds, **{record.length: record.rounds for record in records if record.rounds}},
            [*self.bound_turns, *(turn for record in records for turn in record.bound_turns)],
        )

    def must_last(self, record: Record, *, bound: bool) -> bool:
        """Whether the thread, with `record` added, could come to harm if it went on without its records.

        It could not if all that it loses is lossless edits, once its cache is cold and no signature covers them.
        """
        if record.settings.decisions or self.folds or record.folds or self.rounds:
            return True
        return any(bound or edit.marker or edit.revision for edit in chain(self.edits.values(), record.edits))

    def folded(self) -> set[int]:
        return {index for fold in self.folds for index in range(fold.start, fold.stop)}

    def recovered(self) -> set[str]:
        """The markers that the model has redeemed."""
        return {call.marker for rounds in self.rounds.values() for round_ in rounds for call in round_.calls}
