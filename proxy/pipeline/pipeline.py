"""The request path up to the wire: parse, recall, decide, commit, apply.

It blocks, does no network I/O of its own, and takes its time from a clock, so the relay, `/compact`, observe mode and
`replay` all run these same steps.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import msgspec

from proxy.clock import Clock
from proxy.dialects.conversation import Conversation
from proxy.dialects.memo import Memo
from proxy.dialects.spans import Unparsable
from proxy.dialects.transcripts import Transcripts
from proxy.errors import Refused
from proxy.ledger.claims import request_row
from proxy.ledger.entry import Entry
from proxy.ledger.history import ThreadHistory
from proxy.ledger.ledger import Ledger, RowMetadata
from proxy.ledger.records import Record, ThreadSettings
from proxy.ledger.store import LedgerUnavailable
from proxy.levers.base import Outgoing, Situation
from proxy.markers import asked_id
from proxy.outcome import ComponentRun, ModelCall
from proxy.pipeline import decisions, splice
from proxy.pipeline.editor import Editor
from proxy.pipeline.identity import agent_name, identify, is_one_shot, sender_of
from proxy.pipeline.lineage import Lineage, is_bound, is_opening, note_for
from proxy.pipeline.model_names import ModelNames
from proxy.pipeline.originals import transcript
from proxy.pipeline.recall import Recalled, ledger_unavailable, recall
from proxy.pipeline.request import Prepared, Request, Shaped
from proxy.pipeline.stash import Stash
from proxy.pipeline.trace import ModelCalls
from proxy.pipeline.watchdog import Watchdog, Work

log = logging.getLogger(__name__)


@contextmanager
def _failing_open() -> Iterator[None]:
    try:
        yield
    except Refused:
        raise
    except Exception:
        log.exception("the request goes upstream as it came")


class Pipeline:
    def __init__(
        self,
        *,
        ledger: Ledger,
        editor: Editor,
        clock: Clock,
        stash: Stash | None = None,
        watchdog: Watchdog | None = None,
        inject_expand: str = "auto",
        memory_bytes: int = 72 << 20,
        book_late_call: Callable[[Prepared, ModelCall], None] = lambda *_: None,
    ) -> None:
        self.ledger, self.editor, self.clock, self.stash = ledger, editor, clock, stash
        self.watchdog = watchdog or Watchdog()
        self.memo = Memo(memory_bytes // 7)
        self.models = ModelNames()
        self._transcripts = Transcripts(memory_bytes * 6 // 7)
        self._inject_expand, self._book_late_call = inject_expand, book_late_call

    def prepare(self, request: Request) -> Prepared:
        """Raises nothing but `Refused`: after any other failure the client's own bytes go upstream."""
        return self.watchdog.run(self.preparing(request))

    def preparing(self, request: Request) -> Work[Prepared]:
        """The same, for a caller that has the watchdog run it."""
        calls, prepared = ModelCalls(self._book_late_call), self._parse(request)
        with _failing_open():
            prepared, recalled = self._recall(prepared)
            if recalled and prepared.conversation:
                prepared = yield from self._shape(calls, prepared, prepared.conversation, recalled)
        return calls.close(prepared)

    def preview(self, request: Request) -> Prepared:
        """With its thread's tools and recorded edits, for counting. Decides and commits nothing."""
        prepared = self._parse(request)
        with _failing_open():
            prepared, recalled = self._recall(prepared)
            if recalled and prepared.conversation:
                prepared = self._replay(prepared, prepared.conversation, recalled)
        return prepared

    def _recall(self, prepared: Prepared) -> tuple[Prepared, Recalled | None]:
        conversation, dialect = prepared.conversation, prepared.request.dialect
        if not (conversation and conversation.messages) or dialect.is_left_alone(conversation):
            return prepared, None
        if prepared.identity.probe:
            return prepared, None
        recalled = recall(self.ledger, prepared, conversation)
        if conversation.replies and not (recalled and recalled.readable):
            prepared = replace(prepared, edits_unknown=True)
        return prepared, recalled

    def _parse(self, request: Request) -> Prepared:
        try:
            sender = request.caller.tenant, sender_of(request.headers)
            conversation = Conversation(
                request.dialect, request.body, self.memo, self._transcripts, request.in_path, sender
            )
            self.models.resolve(request, conversation)
            identity = identify(request.headers, conversation)
        except Unparsable:
            conversation, identity = None, identify(request.headers, None)
        return Prepared(
            request=request,
            identity=identity,
            body=request.body,
            sent_at=self.clock.now(),
            clock_setting=self.clock.setting(),
            conversation=conversation,
        )

    def _replay(self, prepared: Prepared, conversation: Conversation, recalled: Recalled) -> Prepared:
        if not (tip := recalled.tip):
            return prepared
        draft = splice.replay(conversation, recalled.history)
        outgoing = Outgoing(conversation=conversation, draft=draft, entry=tip, history=recalled.history)
        decisions.apply(tip.record.settings.decisions, outgoing)
        return replace(prepared, body=draft.render(), headers=draft.headers)

    def _shape(
        self, calls: ModelCalls, prepared: Prepared, conversation: Conversation, recalled: Recalled
    ) -> Work[Prepared]:
        tip, history, runs = recalled.tip, recalled.history, list[ComponentRun]()
        # Which thread it is becomes known only on the way.
        situation = partial(self._situation, prepared, conversation, tip)
        if tip and tip.record.length == len(conversation.messages):
            metadata = self._metadata(prepared, conversation, recalled, tip.record, history)
            entry = self.ledger.resend(tip, metadata)
        else:
            entry, metadata, runs = yield from self._decide(calls, prepared, conversation, recalled, situation)
            # Another writer may have been first, from another point of the thread.
            follows = entry.record.parent == (tip.secret if tip else b"")
            history = history.after([entry.record]) if follows else ThreadHistory.of(entry)
        record, draft = entry.record, splice.replay(conversation, history)
        outgoing = Outgoing(conversation=conversation, draft=draft, entry=entry, history=history)
        effects = decisions.apply(record.all_decisions, outgoing)
        if record.settings.arm != "control":
            runs += decisions.lever_runs(prepared.request.steps, situation, record, effects)
        shaped = Shaped(
            conversation=conversation,
            keys=recalled.keys,
            entry=entry,
            metadata=metadata,
            history=history,
            offer=decisions.offer(record.all_decisions, conversation),
            draft=draft,
            effects=effects,
        )
        self._stash(prepared, shaped)
        return replace(prepared, body=draft.render(), headers=draft.headers, shaped=shaped, runs=tuple(runs))

    def _situation(self, prepared: Prepared, conversation: Conversation, tip: Entry | None, thread: str) -> Situation:
        request, caller = prepared.request, prepared.request.caller
        return Situation(
            conversation=conversation,
            headers=request.headers,
            agent=agent_name(request.headers, conversation),
            sent_at=prepared.sent_at,
            main=not thread,
            one_shot=is_one_shot(request.headers),
            side=prepared.identity.side,
            compacting=prepared.identity.compacting,
            detached=request.detached,
            previous=tip,
            read_row=partial(request_row, store=self.ledger.store),
            read_rates=partial(self.editor.prices.rates, conversation.model, at=prepared.sent_at),
            steps=request.steps,
            cache=caller.config.cache,
            idle_gaps=caller.idle_gaps,
            excluded_tools=caller.excluded_tools,
            recovery=self._inject_expand if caller.config.store.enabled else "never",
        )

    def _decide(
        self,
        calls: ModelCalls,
        prepared: Prepared,
        conversation: Conversation,
        recalled: Recalled,
        situation: Callable[[str], Situation],
    ) -> Work[tuple[Entry, RowMetadata, list[ComponentRun]]]:
        tip = recalled.tip
        lineage = Lineage(
            request=prepared.request,
            conversation=conversation,
            identity=prepared.identity,
            keys=recalled.keys,
            ledger=self.ledger if recalled.readable else None,
            decide=lambda thread: decisions.decide(situation(thread), per_thread=True),
        )
        try:
            bare = lineage.record(tip)
        except LedgerUnavailable:
            lineage = replace(lineage, ledger=None)
            bare = lineage.record(tip)
        left_alone = prepared.request.left_alone or bare.settings.arm == "control"
        decided = {} if left_alone else decisions.decide(situation(bare.thread), per_thread=False)
        offer = decisions.offer(bare.settings.decisions | decided, conversation)
        lifetime, bound_before = max(bare.lifetime, offer.longest_lifetime), bool(recalled.history.bound_turns)
        bare = msgspec.structs.replace(bare, decisions=decided, lifetime=lifetime, bound_before=bound_before)
        history, record, runs = recalled.history.after([bare]), bare, list[ComponentRun]()
        if lineage.ledger and not left_alone:
            record, runs = yield from self.editor.edit(prepared, conversation, bare, tip, history, offer, calls.book)
        entry, metadata = self._commit(prepared, conversation, recalled, history, record, bare)
        if entry.record is not record:
            runs = [msgspec.structs.replace(run, mutated=False, discarded=run.mutated) for run in runs]
        return entry, metadata, runs

    def _commit(
        self,
        prepared: Prepared,
        conversation: Conversation,
        recalled: Recalled,
        history: ThreadHistory,
        record: Record,
        bare: Record,
    ) -> tuple[Entry, RowMetadata]:
        """If the ledger cannot be written, `bare` stands in: the record without its new edits."""
        keys, tip = recalled.keys, recalled.tip
        metadata = self._metadata(prepared, conversation, recalled, record, history)
        # It does not renew the prefix that it changed. Sent again in other words, it must find that as cold.
        metadata = metadata if record.revised_from is None else replace(metadata, warm_until=0.0)
        own_opening = is_opening(conversation) and prepared.identity.named
        secrets = [keys.opening(record.length) if own_opening else keys.request(record.length)]
        try:
            entry = self.ledger.commit(secrets[0], record, tip, metadata)
            if is_opening(conversation) and not own_opening and entry.record.settings != record.settings:
                # Another conversation opened alike. Its first reply will tell this one apart.
                secrets.append(keys.opening(record.length, msgspec.msgpack.encode(record.settings)))
                entry = self.ledger.commit(secrets[1], record, None, metadata)
        except LedgerUnavailable as error:
            log.debug("no new edits: %s", error)
            if metadata.bound and any(map(self.ledger.in_doubt, secrets)):
                # Edited or not, the request could differ from what later ones will repeat.
                raise ledger_unavailable() from None
            bare = bare if tip or bare.rewritten else msgspec.structs.replace(bare, settings=ThreadSettings())
            metadata = self._metadata(prepared, conversation, recalled, bare, history)
            entry = self.ledger.hold(secrets[0], bare, tip, metadata)
        return entry, metadata

    def _metadata(
        self, prepared: Prepared, conversation: Conversation, recalled: Recalled, record: Record, history: ThreadHistory
    ) -> RowMetadata:
        bound, now = is_bound(conversation, history), self.clock.now()
        return RowMetadata(
            tenant=prepared.request.caller.tenant,
            session_key=recalled.keys.session_key,
            sent_at=now,
            warm_until=now + conversation.cache_lifetime.cold_after(record.lifetime),
            bound=bound,
            lasting=prepared.request.detached or history.must_last(record, bound=bound),
            note=note_for(conversation, prepared.identity, record, bound),
            clock_setting=prepared.clock_setting,
        )

    def _stash(self, prepared: Prepared, shaped: Shaped) -> None:
        if not self.stash:
            return
        messages, history, record = shaped.conversation.messages, shaped.history, shaped.entry.record
        edits, folds = (
            (history.edits.values(), history.folds) if prepared.request.detached else (record.edits, record.folds)
        )
        originals = [(edit.marker, messages[edit.place.message].slots[edit.place.slot].text) for edit in edits]
        originals += [(fold.marker, transcript(messages[fold.start : fold.stop])) for fold in folds]
        for marker, original in originals:
            if identifier := asked_id(marker):
                self.stash.put(prepared.request.caller.tenant, prepared.identity.session, identifier, original)
