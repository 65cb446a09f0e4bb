"""How the request that went upstream differs from the client's, in o200k tokens, place by place."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import Struct

from proxy.dialects.facts import MessageFacts
from proxy.dialects.messages import FRAMING_TOKENS
from proxy.ledger.records import Edit, Replacement
from proxy.levers.registry import levers
from proxy.pipeline.originals import Originals
from proxy.pipeline.request import Shaped
from proxy.savings import LINES
from proxy.tokens import count_recurring

MARKERS, RECOVERY = "marker_usd", "recovery_usd"
OUR_COSTS = (MARKERS, "expand_tool_usd", RECOVERY)


def is_component(line: str) -> bool:
    return line not in OUR_COSTS and line not in LINES


class Difference(Struct, frozen=True, gc=False):
    at: int
    """The index of the message, or `PREAMBLE`."""
    line: str
    """A step's name, a line of `Savings`, or one of our costs."""
    tokens: int
    """Fewer than the client's; negative where we added some."""
    new: int = 0
    """The part of them that this request was the first to leave out."""
    detail: str = ""


@dataclass(frozen=True)
class Sizes:
    differences: list[Difference]
    client: list[int]
    """The text of each message as the client sent it."""
    sent: list[int]
    """Each message as it was sent, framing included."""
    preamble: int
    left_out: int = 0
    """The tokens of the tools and skills that were not sent."""

    @property
    def total(self) -> int:
        return self.preamble + sum(self.sent)

    @property
    def removed_in_all(self) -> int:
        return sum(difference.tokens for difference in self.differences)

    def removed(self, *lines: str) -> int:
        return sum(difference.tokens for difference in self.differences if difference.line in lines)


def measure(shaped: Shaped, cleared_results: int = 0) -> Sizes:
    """What the provider itself keeps from the model is not billed, and so no edit to it counts."""
    conversation = shaped.conversation
    differences = [*_edits(shaped), *_folds(shaped), *_rounds(shaped), *_levers(shaped)]
    facts, client = conversation.facts, conversation.messages.token_counts()
    summarised = next((at for at in reversed(range(len(facts))) if facts[at].compacts), 0)
    if unseen := {*range(summarised), *_oldest_results(facts, cleared_results)}:
        differences = [difference for difference in differences if difference.at not in unseen]
    sent = [tokens + message.framing for tokens, message in zip(client, facts, strict=True)]
    # The last place is the preamble's, whose index is -1.
    sent.append(conversation.tools.tokens + conversation.system.tokens)
    for difference in differences:
        sent[difference.at] -= difference.tokens
    for index in unseen:
        sent[index] = 0
    filters = {levers()[name].line or name for name, effect in shaped.effects.items() if effect.left_out}
    left_out = sum(difference.tokens for difference in differences if difference.line in filters)
    return Sizes(differences, client, sent[:-1], sent[-1], left_out)


def _oldest_results(messages: list[MessageFacts], count: int) -> Iterator[int]:
    for index, message in enumerate(messages):
        if count <= 0:
            return
        if message.results:
            count -= message.results
            yield index


def _levers(shaped: Shaped) -> Iterator[Difference]:
    for name, effect in shaped.effects.items():
        yield from (Difference(at, levers()[name].line or name, tokens) for at, tokens in effect.fewer_tokens())


def _edits(shaped: Shaped) -> Iterator[Difference]:
    messages, folded, record = shaped.conversation.messages, shaped.history.folded(), shaped.entry.record
    newest = {edit.place: edit for edit in record.edits}
    for place, edit in shaped.history.edits.items():
        if place.message in folded:
            continue
        is_argument = messages.facts[place.message].slots[place.slot].kind == "input"
        after = count_recurring(edit.encoded.decode()) if is_argument else edit.tokens
        fresh = _new_lines(edit) if place in newest else ()
        yield from _apportion(place.message, messages.slot_tokens(*place) - after, edit, fresh)


def _new_lines(edit: Edit) -> tuple[str, ...]:
    """A revision keeps the shares of the edit that it replaced, and its own comes last."""
    return tuple(edit.shares)[-1:] if edit.revision else tuple(edit.shares)


def _folds(shaped: Shaped) -> Iterator[Difference]:
    counts = shaped.conversation.messages.token_counts() if shaped.history.folds else []
    for fold in shaped.history.folds:
        fresh = tuple(fold.shares) if any(fold is made for made in shaped.entry.record.folds) else ()
        for index in range(fold.start, fold.stop):
            size = counts[index] + shaped.conversation.facts[index].framing
            if index == fold.start:
                yield from _apportion(index, size - fold.tokens - FRAMING_TOKENS, fold, fresh)
            else:
                yield from (Difference(index, name, size, size if fresh else 0) for name in fold.shares)


def _apportion(at: int, removed: int, change: Replacement, fresh: tuple[str, ...]) -> Iterator[Difference]:
    """Shares the tokens among the components by the characters that each removed."""
    if change.marker_tokens:
        yield Difference(at, MARKERS, -change.marker_tokens)
    tokens, characters = removed + change.marker_tokens, sum(change.shares.values())
    details = change.details if isinstance(change, Edit) else {}
    for name, share in change.shares.items():
        part = round(tokens * share / characters) if characters else tokens
        tokens, characters = tokens - part, characters - share
        yield Difference(at, name, part, part if name in fresh else 0, details.get(name, ""))


def _rounds(shaped: Shaped) -> Iterator[Difference]:
    originals, folded = Originals(shaped.conversation, shaped.history), shaped.history.folded()
    for turn, rounds in shaped.history.rounds.items():
        for round_ in rounds if turn not in folded else ():
            texts = [text for call in round_.calls for text in (call.raw.decode(), originals.answer(call))]
            # A finished round was cached with the request before the turn.
            at = turn - 1 if round_.end else turn
            yield Difference(at, RECOVERY, -sum(count_recurring(text) + FRAMING_TOKENS for text in texts))
