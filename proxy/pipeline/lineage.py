"""Places a request in its thread, and says which of its messages are new."""

import os
import re
from dataclasses import dataclass

from proxy.cachemodel.binding import binds_thinking
from proxy.components.cachesplit import Cachesplit
from proxy.dialects.conversation import Conversation
from proxy.ledger.history import ThreadHistory
from proxy.ledger.keys import Keys
from proxy.ledger.ledger import Entry, Ledger
from proxy.ledger.records import Record, SessionNote, ThreadSettings
from proxy.markers import EXPAND_TOOL
from proxy.outcome import Arm
from proxy.pipeline.experiments import Experiment
from proxy.pipeline.identity import Identity
from proxy.pipeline.removal import with_removals
from proxy.pipeline.request import Request
from proxy.pipeline.view import marker_mode

_CONTINUED = re.compile("being continued from a previous conversation|Another language model started to solve")


def is_opening(conversation: Conversation) -> bool:
    return not conversation.replies and not conversation.continues


def thinks_at(conversation: Conversation, index: int) -> bool:
    if conversation.dialect.provider != "anthropic" or index >= len(conversation.messages):
        return False
    return index in conversation.leads or bool(conversation.messages[index].signatures)


def is_bound(conversation: Conversation, history: ThreadHistory) -> bool:
    return binds_thinking(conversation.model) or any(thinks_at(conversation, turn) for turn in history.bound_turns)


def note_for(conversation: Conversation, identity: Identity, record: Record, bound: bool) -> SessionNote | None:
    if not identity.named or (identity.side and not identity.compacting):
        return None
    messages = conversation.messages
    last_turn = [messages[turn.stop - 1] for turn in conversation.replies[-1:]]
    return SessionNote(
        head=record.head,
        thread=record.thread,
        link=conversation.chain[-1],
        first=messages[0].digest,
        landmarks=[message.digest for message in (*last_turn, messages[-1])],
        bound=bound,
        compacting=identity.compacting,
    )


@dataclass(frozen=True, kw_only=True)
class Lineage:
    request: Request
    conversation: Conversation
    identity: Identity
    keys: Keys
    ledger: Ledger
    readable: bool
    inject_expand: str

    def record(self, tip: Entry | None) -> Record:
        """A record of the request with no edit in it yet."""
        conversation, turns = self.conversation, self.conversation.replies
        known = tip.record.length if tip else 0
        record = Record(
            length=len(conversation.messages),
            root=tip.record.root if tip else os.urandom(16).hex(),
            parent=tip.secret if tip else b"",
            model=conversation.model[:200],
            bound_model=binds_thinking(conversation.model),
            new_from=known if self.request.detached else max(known, turns[-1].stop if turns else 0),
        )
        unbroken = tip is not None and (not turns or turns[-1].start <= known)
        note = None if unbroken else self._note(self.keys.session_key)
        record.rewritten = note is not None and not is_opening(conversation) and self._rewrites(note, tip)
        if tip:
            record.thread, record.head, record.lifetime = tip.record.thread, tip.record.head, tip.record.lifetime
            record.rent, record.anchor = dict(tip.record.rent), tip.record.anchor
        else:
            record.thread, record.head = self._name(note, record), self._head(note, record)
        self._mark_bound_turns(record, tip, note)
        if record.rewritten:
            # Text before signed thinking stays as it stands, whatever became of it.
            record.new_from = max([known, *(turn + 1 for turn in record.bound_turns)])
        return record

    def _note(self, session_key: bytes) -> SessionNote | None:
        return self.ledger.note(session_key) if self.identity.named and self.readable else None

    def _rewrites(self, note: SessionNote, tip: Entry | None) -> bool:
        """Whether the client pruned or compacted the thread, rather than going on without the proxy."""
        conversation = self.conversation
        if note.link in conversation.chain:
            return False
        unknown = conversation.messages[tip.record.length if tip else 0 :]
        if any(message.digest in note.landmarks for message in unknown):
            return True
        (turn, *others) = conversation.replies or [range(0)]
        return tip is None and not others and (note.compacting or not thinks_at(conversation, turn.start))

    def _mark_bound_turns(self, record: Record, tip: Entry | None, note: SessionNote | None) -> None:
        known = tip.record.length if tip else 0
        for turn in self.conversation.replies:
            if turn.start < known or not thinks_at(self.conversation, turn.start):
                continue
            if tip and turn.start == known:
                bound = tip.record.bound_model
            else:
                bound = note.bound if note and record.rewritten else True
            record.bound_turns += [turn.start] if bound else []

    def _name(self, note: SessionNote | None, record: Record) -> str:
        if self.identity.agent_id:
            return f"a:{self.identity.agent_id}"
        first = self.conversation.messages[0]
        if self.identity.side and not self.identity.compacting:
            return f"t:{record.root[:8]}"
        if note is None:
            return ""
        goes_on = record.rewritten or note.compacting or note.first == first.digest or _CONTINUED.search(first.words)
        return note.thread if goes_on or self.conversation.continues else f"t:{record.root[:8]}"

    def _head(self, note: SessionNote | None, record: Record) -> ThreadSettings:
        opening = is_opening(self.conversation)
        if note and (record.rewritten or (opening and self.request.steps and note.head.opened)):
            return note.head
        experiment, arm = self._arm(note, opening)
        if not (opening or self.request.detached) or not self.request.steps or arm == "control":
            return ThreadSettings(experiment=experiment, arm=arm)
        head = ThreadSettings(
            opened=True,
            expand=self._wants_expand(),
            split=self.conversation.dialect.provider == "anthropic"
            and any(isinstance(step, Cachesplit) for step in self.request.steps),
            experiment=experiment,
            arm=arm,
        )
        return with_removals(head, self.request, self.conversation) if opening else head

    def _wants_expand(self) -> bool:
        request, conversation = self.request, self.conversation
        needed = any(step.loses and marker_mode(step) == "full" for step in request.steps)
        return (
            (self.inject_expand == "always" or (self.inject_expand == "auto" and needed))
            and request.caller.config.store.enabled
            and not request.detached
            and conversation.dialect.can_hide_rounds(conversation)
            and conversation.dialect.tool_choice(conversation) in ("", "auto")
            and EXPAND_TOOL not in conversation.tools.names
        )

    def _arm(self, note: SessionNote | None, opening: bool) -> tuple[str, Arm]:
        """A session stays in the arm that it started in, and its sub-agents follow it."""
        caller = self.request.caller
        if elder := note or (self._note(self.keys.session_key_of("")) if self.identity.agent_id else None):
            return elder.head.experiment, elder.head.arm
        if not (caller.holdout and opening) or self.request.bypassed or caller.config.mode == "observe":
            return "", ""
        return str(Experiment.of(caller)), "control" if self.keys.draw() < caller.holdout else "treatment"
