"""Makes a request's new edits: the reducers on what is new, then the planner on what is not."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal

import msgspec

from proxy.components.base import Model, Reducer, Reviser
from proxy.dialects.conversation import Conversation
from proxy.ledger.entry import Entry
from proxy.ledger.history import ThreadHistory
from proxy.ledger.records import Edit, Record
from proxy.ledger.store import LedgerStore, LedgerUnavailable
from proxy.levers.base import Offer
from proxy.outcome import ComponentRun, ModelCall
from proxy.pipeline.lineage import is_bound
from proxy.pipeline.planner import Planner, Revisions
from proxy.pipeline.reduce import reduce_new
from proxy.pipeline.request import Prepared, Request
from proxy.pipeline.trace import StepTrace
from proxy.pipeline.view import Thread
from proxy.pipeline.watchdog import Work
from proxy.pricing import Prices

log = logging.getLogger(__name__)

PickModel = Callable[[Request, Conversation, Literal["incoming", "config"], str | None], Model | None]
"""Takes the request and its conversation, then what the component asked for."""


@dataclass(frozen=True, kw_only=True)
class Editor:
    prices: Prices
    store: LedgerStore
    pick_model: PickModel = lambda *_: None

    def edit(
        self,
        prepared: Prepared,
        conversation: Conversation,
        bare: Record,
        tip: Entry | None,
        history: ThreadHistory,
        offer: Offer,
        book: Callable[[ModelCall], None],
    ) -> Work[tuple[Record, list[ComponentRun]]]:
        """A copy of `bare` with the edits in it, and what each component did."""
        request, config = prepared.request, prepared.request.caller.config
        reducers = [step for step in request.steps if isinstance(step, Reducer)]
        revisers = [step for step in request.steps if isinstance(step, Reviser)]
        bound = is_bound(conversation, history)
        # Steps that a request names for itself run on any thread.
        if not (reducers or revisers) or (bound and config.spares_bound_threads and request.steps == config.steps):
            return bare, [ComponentRun(component=s.name, kind=s.kind, gates={"bound_thread": 1}) for s in reducers]
        refusal = "bound_thread" if bound else "side_request" if prepared.identity.side else ""
        size = conversation.preamble_estimate + sum(message.estimate for message in conversation.facts)
        thread = Thread(
            key=bare.root,
            window=self.prices.window(conversation.model),
            rates=self.prices.rates(conversation.model, prompt_tokens=size, at=prepared.sent_at),
            cached=bare.lifetime > 0 if request.cached is None else request.cached,
            cold=tip is not None and not refusal and self._surely_cold(prepared, conversation, tip),
            pick_model=partial(self.pick_model, request, conversation),
            book=book,
            conversation=conversation,
            history=history,
            new_from=bare.new_from,
            redeemable=config.store.enabled and (not conversation.continues if request.detached else offer.recovers),
            exempt_tools=config.exempt_tools,
        )
        traces = {step.name: StepTrace() for step in (*reducers, *revisers)}
        edits, revisions = list[Edit](), Revisions(rent=dict(bare.rent), anchor=bare.anchor)
        planner = Planner(
            thread=thread,
            revisions=revisions,
            refusal=refusal,
            marks_only=conversation.cache_lifetime.explicit,
            anchor=bare.anchor if conversation.spare_marks else None,
            lifetime=offer.lifetime or conversation.cache_lifetime.seconds,
        )
        try:
            yield from reduce_new(thread, reducers, traces, edits)
            thread.take(edits)
            yield from planner.plan(revisers, traces)
        except Exception:
            log.exception("no further edits on this request")
        record = msgspec.structs.replace(
            bare, edits=edits + revisions.edits, folds=revisions.folds, rent=revisions.rent, anchor=revisions.anchor
        )
        return record, [traces[step.name].result(step) for step in (*reducers, *revisers)]

    def _surely_cold(self, prepared: Prepared, conversation: Conversation, tip: Entry) -> bool:
        set_forward = 0.0 if tip.clock_setting is None else max(0.0, prepared.clock_setting - tip.clock_setting)
        if prepared.sent_at - tip.sent_at - set_forward <= conversation.cache_lifetime.cold_after(tip.record.lifetime):
            return False
        # A retry, a fork or a ping may have kept the prefix warm; turns that we never saw may have, too.
        if conversation.replies and tip.record.length < conversation.replies[-1].start:
            return False
        with suppress(LedgerUnavailable):
            return 0 < self.store.warm_until(tip.record.root) < prepared.sent_at
        return False
