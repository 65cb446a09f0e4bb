"""Makes a request's new edits: the reducers on what is new, then the planner on what is not."""

import logging
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import msgspec

from proxy.cachemodel.lifetimes import HOUR
from proxy.components.base import Declined, Model, Reducer, Reviser
from proxy.components.cacheinject import Cacheinject
from proxy.components.cachesplit import Cachesplit, split_point
from proxy.dialects.conversation import Conversation
from proxy.ledger.history import ThreadHistory
from proxy.ledger.ledger import Entry
from proxy.ledger.records import Preamble, Record
from proxy.ledger.store import LedgerStore, LedgerUnavailable
from proxy.markers import EXPAND_TOOL
from proxy.outcome import ModelCall
from proxy.pipeline.lineage import is_bound
from proxy.pipeline.planner import Planner
from proxy.pipeline.reduce import reduce_new
from proxy.pipeline.request import Prepared, Request, StepTrace
from proxy.pipeline.splice import spare_marks
from proxy.pipeline.view import Thread
from proxy.pipeline.watchdog import Watchdog, Work
from proxy.pricing import Prices

log = logging.getLogger(__name__)

PickModel = Callable[[Request, str, Literal["incoming", "config"], str | None], Model | None]
"""Takes the request and its model's name, then what the component asked for."""


@dataclass(frozen=True, kw_only=True)
class Editor:
    prices: Prices
    store: LedgerStore
    pick_model: PickModel = lambda *_: None
    book_late_call: Callable[[Prepared, ModelCall], None] = lambda *_: None
    """Takes a model call that ended after its request had gone upstream."""
    watchdog: Watchdog = field(default_factory=Watchdog)

    def describe(self, prepared: Prepared, conversation: Conversation, record: Record) -> None:
        """Fills in what later requests compare themselves with."""
        steps, system = prepared.request.steps, conversation.system
        injected = [3600 if step.ttl == "1h" else 300 for step in steps if isinstance(step, Cacheinject)]
        record.lifetime = max(record.lifetime, conversation.cache_lifetime.longest, *injected)
        point = split_point(system.blocks) if record.head.split else Declined("thread_not_split")
        tail = "" if isinstance(point, Declined) else system.blocks[point[0]][point[1] :]
        record.preamble = Preamble(conversation.tools.checksum, *system.checksums, zlib.crc32(ascii(tail).encode()))
        if any(isinstance(step, Cachesplit) for step in steps):
            run = prepared.runs.setdefault(Cachesplit.name, StepTrace())
            run.decline(point.gate if isinstance(point, Declined) else "" if system.marks else "no_breakpoint")
            run.mutated = not run.gates

    def edit(
        self, prepared: Prepared, conversation: Conversation, bare: Record, tip: Entry | None, history: ThreadHistory
    ) -> Record:
        """A copy of `bare` with the edits in it. Revisions are added to `history` as well."""
        steps = () if bare.head.arm == "control" else prepared.request.steps
        reducers = [step for step in steps if isinstance(step, Reducer)]
        revisers = [step for step in steps if isinstance(step, Reviser)]
        if not reducers and not revisers:
            return bare
        runs = prepared.runs
        runs |= {step.name: StepTrace() for step in (*reducers, *revisers)}
        record = msgspec.structs.replace(bare, edits=[], folds=[], rent=dict(bare.rent))
        refusal = (
            "bound_thread" if is_bound(conversation, history) else "side_request" if prepared.identity.side else ""
        )
        config = prepared.request.caller.config
        # Steps that a request names for itself run on any thread.
        if refusal == "bound_thread" and config.spares_bound_threads and steps == config.steps:
            for step in reducers:
                runs[step.name].decline(refusal)
            return bare
        sent = False

        def book(call: ModelCall) -> None:
            if sent:
                self.book_late_call(prepared, call)
            else:
                prepared.model_calls.append(call)

        thread = self._thread(prepared, conversation, record, history, book)
        thread.cold = tip is not None and not refusal and self._surely_cold(prepared, conversation, tip)
        cache_lifetime = conversation.cache_lifetime
        planner = Planner(
            thread=thread,
            record=record,
            refusal=refusal,
            marks_only=cache_lifetime.explicit,
            anchor=record.anchor if spare_marks(conversation) else None,
            lifetime=HOUR if record.lengthened == "all" else cache_lifetime.seconds,
        )

        def work() -> Work[None]:
            yield from reduce_new(thread, reducers, runs, record.edits)
            history.edits |= {edit.place: edit for edit in record.edits}
            thread.forget_sizes()
            yield from planner.plan(revisers, runs)

        try:
            self.watchdog.run(work())
        except Exception:
            log.exception("no further edits on this request")
        sent = True
        return record

    def _thread(
        self,
        prepared: Prepared,
        conversation: Conversation,
        record: Record,
        history: ThreadHistory,
        book: Callable[[ModelCall], None],
    ) -> Thread:
        request, model = prepared.request, conversation.model
        size = conversation.preamble_estimate + sum(message.estimate for message in conversation.messages)
        offered = conversation.dialect.can_hide_rounds(conversation) and EXPAND_TOOL not in conversation.tools.names
        return Thread(
            key=record.root,
            window=self.prices.window(model),
            rates=self.prices.rates(model, prompt_tokens=size, at=prepared.sent_at),
            cached=record.lifetime > 0 if request.cached is None else request.cached,
            cold=False,
            pick_model=partial(self.pick_model, request, model),
            report=book,
            conversation=conversation,
            history=history,
            head=record.head,
            new_from=record.new_from,
            redeemable=request.caller.config.store.enabled
            and (not conversation.continues if request.detached else record.head.expand and offered),
            exempt_tools=request.caller.config.exempt_tools,
        )

    def _surely_cold(self, prepared: Prepared, conversation: Conversation, tip: Entry) -> bool:
        asked = tip.parent if tip.record.reply and tip.parent else tip
        set_forward = 0.0 if asked.clock_setting is None else max(0.0, prepared.clock_setting - asked.clock_setting)
        if prepared.sent_at - tip.sent_at - set_forward <= conversation.cache_lifetime.cold_after(tip.record.lifetime):
            return False
        # A retry, a fork or a ping may have kept the prefix warm; turns that we never saw may have, too.
        if conversation.replies and tip.record.length < conversation.replies[-1].start:
            return False
        with suppress(LedgerUnavailable):
            return 0 < self.store.warm_until(tip.record.root) < prepared.sent_at
        return False
