"""Decides when what was already sent may change: on a cache that is surely cold, or once it pays.

Keeping a text costs rent, its tokens at the read price on every turn. Removing it costs one rewrite of all that
follows. The planner buys when the rent paid so far reaches a multiple of that price.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from proxy.components.base import Declined, Proposal, Reviser
from proxy.dialects.spans import dumps
from proxy.ledger.records import Edit, Fold
from proxy.markers import marker, marker_id
from proxy.outputs import ToolOutput
from proxy.pipeline.originals import transcript
from proxy.pipeline.reduce import accept, unmarked_length
from proxy.pipeline.trace import StepTrace
from proxy.pipeline.view import Thread
from proxy.pipeline.watchdog import Work, attempt


@dataclass(kw_only=True)
class Revisions:
    """What the planner has taken on one request, and what it passes on to the next."""

    edits: list[Edit] = field(default_factory=list)
    folds: list[Fold] = field(default_factory=list)
    rent: dict[str, float]
    anchor: int | None

    @property
    def messages(self) -> list[int]:
        return [edit.place.message for edit in self.edits] + [fold.start for fold in self.folds]


@dataclass(frozen=True, kw_only=True)
class Planner:
    thread: Thread
    revisions: Revisions
    refusal: str
    """The gate that forbids any revision of this request."""
    marks_only: bool
    """The provider caches only up to a mark."""
    anchor: int | None
    """The message that carried a mark of ours on the previous request."""
    lifetime: int

    def plan(self, revisers: Sequence[Reviser], traces: dict[str, StepTrace]) -> Work[None]:
        for reviser in revisers:
            trace = traces[reviser.name]
            if gate := self.refusal or ("" if self.thread.redeemable else "no_recovery_tool"):
                trace.decline(gate)
                continue
            answer = yield from attempt(reviser, trace, partial(reviser.propose, self.thread))
            if isinstance(answer, Declined):
                trace.decline(answer.gate, answer.detail)
            elif not (proposals := [proposal for proposal in answer if self._allowed(proposal)]):
                trace.decline("no_candidate")
            elif gate := self._objection(reviser, proposals):
                trace.decline(gate)
            else:
                yield from self._take(reviser, trace, proposals)

    def _allowed(self, proposal: Proposal) -> bool:
        """Nothing goes before the model has read it, and no call is parted from its result."""
        target, new_from = proposal.target, self.thread.new_from
        if isinstance(target, ToolOutput):
            return target.place.message < new_from and not target.protected
        turns = self.thread.turns
        return (
            0 <= target.start < target.stop < new_from
            and turns[target.start].opens_step
            and turns[target.stop].opens_step
        )

    def _objection(self, reviser: Reviser, proposals: Sequence[Proposal]) -> str:
        thread, rates = self.thread, self.thread.rates
        first = min(map(_first_message, proposals))
        already_broken = any(index <= first for index in self.revisions.messages)
        if not thread.cached or (thread.cold and reviser.cold_cache) or already_broken:
            return ""
        if all(proposal.agreed for proposal in proposals):
            return ""
        if rates is None:
            return "unpriced_model"
        saved = sum(self._size(proposal) - proposal.tokens_after for proposal in proposals)
        rent = self.revisions.rent[reviser.name] = self.revisions.rent.get(reviser.name, 0.0) + saved * rates.cache_read
        rewritten = sum(thread.sizes[self.rewrite_start(first) : thread.new_from]) - saved
        price = reviser.rent_multiple * (max(rates.input, rates.cache_write) - rates.cache_read)
        if self.marks_only and self.lifetime > 300:
            # The multiple is a margin for recoveries, which an hour's lifetime makes no likelier.
            price = max(price, min(reviser.rent_multiple, 1) * (rates.cache_write_1h - rates.cache_read))
        return "" if rent >= rewritten * price else "cached_prefix"

    def rewrite_start(self, first_changed: int) -> int:
        if not self.marks_only:
            return first_changed
        return self.anchor + 1 if self.anchor is not None and self.anchor < first_changed else 0

    def _size(self, proposal: Proposal) -> int:
        target = proposal.target
        return target.tokens if isinstance(target, ToolOutput) else sum(self.thread.sizes[target.start : target.stop])

    def _take(self, reviser: Reviser, trace: StepTrace, proposals: Sequence[Proposal]) -> Work[None]:
        taken = Revisions(rent={}, anchor=None)
        for proposal in proposals:
            if isinstance(target := proposal.target, ToolOutput):
                taken.edits += yield from self._edit(reviser, trace, proposal, target)
            else:
                taken.folds += yield from self._fold(reviser, trace, proposal, target)
        if changed := taken.messages:
            self.revisions.edits += taken.edits
            self.revisions.folds += taken.folds
            self.revisions.anchor = max(changed)
            self.revisions.rent.pop(reviser.name, None)
            self.thread.take(taken.edits, taken.folds)

    def _edit(self, reviser: Reviser, trace: StepTrace, proposal: Proposal, target: ToolOutput) -> Work[list[Edit]]:
        conversation = self.thread.conversation
        message = conversation.messages[target.place.message]
        slot = message.slots[target.place.slot]
        message.span_of(target.place.slot, conversation.raw(target.place.message))
        sign = marker(slot.marker_id, brief=True)
        answer = yield from attempt(reviser, trace, partial(proposal.write, sign))
        if (text := accept(reviser, trace, answer, target.text, sign)) is None:
            return []
        earlier = self.thread.history.edits.get(target.place)
        shares = dict(earlier.shares) if earlier else {}
        removed = unmarked_length(target.text, earlier.marker if earlier else "") - unmarked_length(text, sign)
        shares[reviser.name] = shares.get(reviser.name, 0) + removed
        return [
            Edit(dumps(text), shares, sign, target.place, revision=True, details=earlier.details if earlier else {})
        ]

    def _fold(self, reviser: Reviser, trace: StepTrace, proposal: Proposal, span: range) -> Work[list[Fold]]:
        original = transcript(self.thread.conversation.messages[span.start : span.stop])
        sign = marker(marker_id(original))
        answer = yield from attempt(reviser, trace, partial(proposal.write, sign))
        text = accept(reviser, trace, answer, original, sign)
        return [] if text is None else [Fold(dumps(text), {reviser.name: 1}, sign, span.start, span.stop)]


def _first_message(proposal: Proposal) -> int:
    return proposal.target.place.message if isinstance(proposal.target, ToolOutput) else proposal.target.start
