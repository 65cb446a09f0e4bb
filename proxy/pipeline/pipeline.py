"""The request path up to the wire: parse, recall, reduce what is new, plan, commit, splice.

It blocks, does no network I/O of its own, and takes its time from a clock, so the relay, `/compact`, observe mode and
`replay` all run these same steps.
"""

import logging
from contextlib import suppress
from dataclasses import replace

import msgspec

from proxy.cachemodel.lifetimes import HOUR
from proxy.clock import Clock
from proxy.components.cacheinject import Cacheinject
from proxy.dialects.conversation import Conversation
from proxy.dialects.draft import Draft
from proxy.dialects.memo import Memo
from proxy.dialects.messages import Message
from proxy.dialects.rounds import Round
from proxy.dialects.spans import Json, Unparsable, dumps
from proxy.dialects.transcripts import Transcripts
from proxy.errors import Refused
from proxy.ledger.history import ThreadHistory
from proxy.ledger.keys import Keys
from proxy.ledger.ledger import Entry, Ledger, RowMetadata
from proxy.ledger.records import Record, ThreadSettings
from proxy.ledger.store import LedgerUnavailable
from proxy.markers import asked_id
from proxy.pipeline import lifetimes, splice
from proxy.pipeline.editor import Editor
from proxy.pipeline.identity import identify
from proxy.pipeline.lineage import Lineage, is_bound, is_opening, note_for
from proxy.pipeline.originals import transcript
from proxy.pipeline.request import Prepared, Request, Shaped, StepTrace
from proxy.pipeline.stash import Stash

log = logging.getLogger(__name__)


def ledger_unavailable() -> Refused:
    """The agent retries this. A refused signature would make it drop its thinking for good."""
    message = "context-guru cannot reach its ledger, and this conversation depends on it. Its log says why; try again."
    return Refused(503, "ledger_unavailable", message, retry_after=5)


class Pipeline:
    def __init__(
        self,
        *,
        ledger: Ledger,
        editor: Editor,
        clock: Clock,
        stash: Stash | None = None,
        inject_expand: str = "auto",
        memory_bytes: int = 72 << 20,
    ) -> None:
        self.ledger, self.editor, self.clock, self.stash = ledger, editor, clock, stash
        self.memo = Memo(memory_bytes * 2 // 3)
        self._transcripts = Transcripts(self.memo, memory_bytes // 3)
        self._inject_expand = inject_expand

    def prepare(self, request: Request) -> Prepared:
        """Raises nothing but `Refused`: after any other failure the client's own bytes go upstream."""
        prepared = self._parse(request)
        conversation = prepared.conversation
        try:
            if conversation and conversation.messages and (shaped := self._shape(prepared, conversation)):
                prepared.body, prepared.shaped = shaped.draft.render(), shaped
                self._stash(prepared, shaped)
        except Refused:
            raise
        except Exception:
            log.exception("the request goes upstream as it came")
        return prepared

    def preview(self, request: Request) -> bytes:
        """The body with its thread's tools and recorded edits, for counting. Decides and commits nothing."""
        prepared = self._parse(request)
        conversation = prepared.conversation
        try:
            if conversation and conversation.messages and not request.dialect.is_left_alone(conversation):
                keys, tip, _ = self._recall(prepared, conversation)
                if keys and tip:
                    history = ThreadHistory.of(tip)
                    metadata = self._metadata(prepared, conversation, keys, tip.record, history)
                    return _replayed(conversation, keys, tip, metadata, history).draft.render()
        except Refused:
            raise
        except Exception:
            log.exception("the request goes upstream as it came")
        return request.body

    def _parse(self, request: Request) -> Prepared:
        try:
            conversation = Conversation(request.dialect, request.body, self.memo, self._transcripts)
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

    def _shape(self, prepared: Prepared, conversation: Conversation) -> Shaped | None:
        request, identity = prepared.request, prepared.identity
        if request.dialect.is_left_alone(conversation):
            return None
        keys, tip, readable = self._recall(prepared, conversation)
        if keys is None:
            return None
        if tip and tip.record.length == len(conversation.messages):
            entry, history = tip, ThreadHistory.of(tip)
            metadata = self._metadata(prepared, conversation, keys, tip.record, history)
            with suppress(LedgerUnavailable):
                self.ledger.resend(entry, metadata)
        else:
            lineage = Lineage(
                request=request,
                conversation=conversation,
                identity=identity,
                keys=keys,
                ledger=self.ledger,
                readable=readable,
                inject_expand=self._inject_expand,
            )
            entry, metadata = self._decide(prepared, lineage, tip)
            history = ThreadHistory.of(entry)
        entry.clock_setting = prepared.clock_setting
        shaped = _replayed(conversation, keys, entry, metadata, history)
        steps = () if entry.record.head.arm == "control" else request.steps
        inject = next((step for step in steps if isinstance(step, Cacheinject)), None)
        splice.place_marks(
            shaped, inject, prepared.runs.setdefault(inject.name, StepTrace()) if inject else StepTrace()
        )
        lifetimes.lengthen(shaped)
        return shaped

    def _recall(self, prepared: Prepared, conversation: Conversation) -> tuple[Keys | None, Entry | None, bool]:
        """The newest record on the request's path, and whether the store could be asked."""
        identity, keys = prepared.identity, None
        try:
            salt = self.ledger.salt(prepared.request.caller.tenant)
            keys = Keys(salt, conversation, identity.session, identity.agent_id, detached=prepared.request.detached)
            if not is_opening(conversation):
                tip = self.ledger.find(keys.candidates())
                if tip and self._is_in_another_arm(prepared, conversation, keys, tip.record.head):
                    keys = keys.apart()
                    tip = self.ledger.find(keys.candidates())
            else:
                tip = self.ledger.find([keys.opening(len(conversation.messages))]) if identity.named else None
        except LedgerUnavailable as error:
            log.warning("%s", error)
            prepared.edits_unknown = bool(conversation.replies)
            return *self._recall_from_memory(conversation, keys), False
        return keys, tip, True

    def _recall_from_memory(self, conversation: Conversation, keys: Keys | None) -> tuple[Keys | None, Entry | None]:
        """Without keys, the client's bytes go out and nothing is recorded."""
        if not (keys and conversation.replies):
            return keys, None
        tip = self.ledger.remembered(keys.candidates())[0]
        if tip and tip.record.length >= conversation.replies[-1].start:
            return keys, tip
        if not is_bound(conversation, ThreadHistory.of(tip)):
            return keys if tip else None, tip
        if self.ledger.in_doubt(keys.request(len(conversation.messages))):
            raise ledger_unavailable()
        # A record on an older turn would hide, for good, the edits that the store holds for the turns since.
        return None, None

    def _is_in_another_arm(
        self, prepared: Prepared, conversation: Conversation, keys: Keys, found: ThreadSettings
    ) -> bool:
        """Two sessions may run alike, as a script's do. Unlike a fork, each has an opening and an arm of its own."""
        if not (prepared.identity.named and conversation.replies and (found.arm or prepared.request.caller.holdout)):
            return False
        own = self.ledger.find([keys.opening(conversation.replies[0].start)])
        return own is not None and (own.record.head.experiment, own.record.head.arm) != (found.experiment, found.arm)

    def _decide(self, prepared: Prepared, lineage: Lineage, tip: Entry | None) -> tuple[Entry, RowMetadata]:
        conversation, keys = lineage.conversation, lineage.keys
        try:
            bare = lineage.record(tip)
        except LedgerUnavailable:
            lineage = replace(lineage, readable=False)
            bare = lineage.record(tip)
        history = ThreadHistory.of(tip)
        history.add(bare)
        self.editor.describe(prepared, conversation, bare)
        bare.lengthened = lifetimes.choose(prepared, conversation, bare, tip, self.ledger.store, self.editor.prices)
        bare.lifetime = max(bare.lifetime, HOUR if bare.lengthened else 0)
        record = self.editor.edit(prepared, conversation, bare, tip, history) if lineage.readable else bare
        metadata = self._metadata(prepared, conversation, keys, record, history)
        if record.revised_from is not None:
            # It does not renew the prefix that it changed. Sent again in other words, it must find that as cold.
            metadata = replace(metadata, warm_until=0.0)
        own_opening = is_opening(conversation) and prepared.identity.named
        secret = keys.opening(record.length) if own_opening else keys.request(record.length)
        written = [secret]
        try:
            entry = self.ledger.commit(secret, record, tip, metadata)
            if is_opening(conversation) and not own_opening and entry.record.head != record.head:
                # Another conversation opened alike. Its first reply will tell this one apart.
                written.append(keys.opening(record.length, msgspec.msgpack.encode(record.head)))
                entry = self.ledger.commit(written[-1], record, None, metadata)
        except LedgerUnavailable as error:
            log.warning("no new edits: %s", error)
            if metadata.bound and any(map(self.ledger.in_doubt, written)):
                # Edited or not, the request could differ from what later ones will repeat.
                raise ledger_unavailable() from None
            bare.head = bare.head if tip or bare.rewritten else ThreadSettings()
            metadata = self._metadata(prepared, conversation, keys, bare, history)
            entry = self.ledger.hold(secret, bare, tip, metadata)
        if entry.record is not record:
            for run in prepared.runs.values():
                run.mutated, run.discarded = False, run.mutated
        return entry, metadata

    def _metadata(
        self, prepared: Prepared, conversation: Conversation, keys: Keys, record: Record, history: ThreadHistory
    ) -> RowMetadata:
        bound, now = is_bound(conversation, history), self.clock.now()
        return RowMetadata(
            tenant=prepared.request.caller.tenant,
            session_key=keys.session_key,
            sent_at=now,
            warm_until=now + conversation.cache_lifetime.cold_after(record.lifetime),
            bound=bound,
            note=note_for(conversation, prepared.identity, record, bound),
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

    def commit_reply(self, shaped: Shaped, document: Json, rounds: list[Round]) -> None:
        """Records a reply that hides rounds, or that tells an opening apart. Call it before the client has it whole."""
        self._commit_rounds(shaped, shaped.keys.reply(shaped.entry.record.length, _kept(shaped, document)), rounds)

    def commit_unfinished(self, shaped: Shaped, documents: list[Json], rounds: list[Round]) -> None:
        """A client may keep part of a reply. Thinking that came after hidden rounds is valid only with them."""
        signatures = [each for document in documents for kept in _kept(shaped, document) for each in kept.signatures]
        secrets = [shaped.keys.thought(shaped.entry.record.length, each) for each in signatures if each]
        self._commit_rounds(shaped, secrets, rounds)

    def _commit_rounds(self, shaped: Shaped, secrets: list[bytes], rounds: list[Round]) -> None:
        asked = shaped.entry
        record = msgspec.structs.replace(
            asked.record, parent=asked.secret, reply=True, edits=[], folds=[], bound_turns=[], rounds=rounds
        )
        metadata = replace(shaped.metadata, note=None)
        for secret in secrets:
            try:
                self.ledger.commit(secret, record, asked, metadata)
            except LedgerUnavailable as error:
                log.warning("a reply is recorded in memory only: %s", error)
                self.ledger.hold(secret, record, asked, metadata)


def _replayed(
    conversation: Conversation, keys: Keys, entry: Entry, metadata: RowMetadata, history: ThreadHistory
) -> Shaped:
    shaped = Shaped(
        conversation=conversation,
        keys=keys,
        entry=entry,
        metadata=metadata,
        history=history,
        cache_lifetime=conversation.cache_lifetime,
        draft=Draft(conversation),
    )
    splice.replay(shaped)
    return shaped


def _kept(shaped: Shaped, document: Json) -> list[Message]:
    dialect = shaped.conversation.dialect
    return [dialect.read_raw_message(dumps(message)) for message in dialect.as_history(document)]
