"""Asks the levers for their decisions, and has the recorded ones applied."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, reduce
from operator import or_

from proxy.components.base import Component
from proxy.dialects.conversation import Conversation
from proxy.ledger.records import Record
from proxy.levers.base import Decision, Effect, Lever, Offer, Outgoing, Situation
from proxy.levers.registry import levers
from proxy.outcome import ComponentRun

log = logging.getLogger(__name__)


@cache
def _built_in() -> tuple[Lever, ...]:
    return tuple(lever() for lever in levers().values() if lever.built_in)


def _named(steps: Iterable[Component]) -> list[Lever]:
    return [step for step in steps if isinstance(step, Lever)]


def decide(situation: Situation, *, per_thread: bool) -> dict[str, Decision]:
    """A lever that fails loses only its own decision."""
    decisions = {}
    for lever in (*_built_in(), *_named(situation.steps)):
        try:
            if lever.per_thread == per_thread and (decision := lever.decide(situation)) is not None:
                decisions[lever.name] = decision
        except Exception as error:
            log.warning("lever %s lost a decision: %s", lever.name, type(error).__name__)
    return decisions


def _decided(decisions: Mapping[str, Decision]) -> Iterator[tuple[type[Lever], Decision]]:
    return ((lever, decisions[name]) for name, lever in levers().items() if name in decisions)


def offer(decisions: Mapping[str, Decision], conversation: Conversation) -> Offer:
    return reduce(or_, (lever.offer(decision, conversation) for lever, decision in _decided(decisions)), Offer())


def apply(decisions: Mapping[str, Decision], outgoing: Outgoing) -> dict[str, Effect]:
    effects = {lever.name: lever.apply(decision, outgoing) for lever, decision in _decided(decisions)}
    return {name: effect for name, effect in effects.items() if effect}


def lever_runs(
    steps: Iterable[Component], situation: Callable[[str], Situation], record: Record, effects: Mapping[str, Effect]
) -> Iterator[ComponentRun]:
    """What each lever that the pipeline names did, or why it did nothing."""
    for lever in _named(steps):
        effect = effects.get(lever.name)
        gate = effect.event if effect else lever.why_not(situation(record.thread), record.all_decisions.get(lever.name))
        anew = bool(effect) and not (lever.per_thread and record.parent)
        yield ComponentRun(component=lever.name, kind=lever.kind, mutated=anew, gates={gate: 1} if gate else {})
