"""Places a request in its thread, and says which of its messages are new."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from proxy.cachemodel.binding import binds_thinking
from proxy.dialects.conversation import Conversation
from proxy.ledger.entry import Entry
from proxy.ledger.history import ThreadHistory
from proxy.ledger.keys import Keys
from proxy.ledger.ledger import Ledger
from proxy.ledger.records import Preamble, Record, SessionNote, ThreadSettings
from proxy.outcome import Arm
from proxy.pipeline.experiments import ARM_HEADER, Experiment
from proxy.pipeline.identity import Identity
from proxy.pipeline.request import Request

_CONTINUED = re.compile("being continued from a previous conversation|Another language model started to solve")


def is_opening(conversation: Conversation) -> bool:
    return not conversation.replies and not conversation.continues


def thinks_at(conversation: Conversation, index: int) -> bool:
    if not conversation.dialect.signs_thinking or index >= len(conversation.messages):
        return False
    return index in conversation.leads or conversation.facts[index].thinks


def _model_binds(conversation: Conversation) -> bool:
    return binds_thinking(conversation.model) if conversation.model_is_known else conversation.dialect.signs_thinking


def binds_anew(conversation: Conversation, record: Record) -> bool:
    """Whether a request that was recorded for an unbound model is being sent again to a bound one."""
    return not record.bound_model and _model_binds(conversation)


def is_bound(conversation: Conversation, history: ThreadHistory) -> bool:
    return _model_binds(conversation) or any(thinks_at(conversation, turn) for turn in history.bound_turns)


def note_for(conversation: Conversation, identity: Identity, record: Record, bound: bool) -> SessionNote | None:
    if not identity.named or (identity.side and not identity.compacting):
        return None
    messages = conversation.facts
    last_turn = [messages[turn.stop - 1] for turn in conversation.replies[-1:]]
    return SessionNote(
        settings=record.settings,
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
    ledger: Ledger | None
    """None while it cannot be read."""
    decide: Callable[[str], dict[str, Any]]
    """The levers' decisions for a new thread of this name."""

    def record(self, tip: Entry | None) -> Record:
        """A record of the request with no edit in it yet."""
        conversation, turns = self.conversation, self.conversation.replies
        known, root = (tip.record.length, tip.record.root) if tip else (0, os.urandom(16).hex())
        unbroken = tip is not None and (not turns or turns[-1].start <= known)
        note = None if unbroken else self._note(self.keys.session_key)
        rewritten = note is not None and not is_opening(conversation) and self._rewrites(note, tip)
        thread = tip.record.thread if tip else self._name(note, root, rewritten)
        bound_turns = self._bound_turns(tip, note if rewritten else None)
        new_from = known if self.request.detached else max(known, turns[-1].stop if turns else 0)
        return Record(
            length=len(conversation.messages),
            root=root,
            parent=tip.secret if tip else b"",
            thread=thread,
            settings=tip.record.settings if tip else self._settings(note, thread, rewritten),
            model=conversation.asked_model[:200],
            bound_model=_model_binds(conversation),
            bound_turns=bound_turns,
            lifetime=max(tip.record.lifetime if tip else 0, conversation.cache_lifetime.longest),
            preamble=Preamble(conversation.tools.checksum, *conversation.system.checksums),
            # Text before signed thinking stays as it stands, whatever became of it.
            new_from=max([known, *(turn + 1 for turn in bound_turns)]) if rewritten else new_from,
            rewritten=rewritten,
            rent=tip.record.rent if tip else {},
            anchor=tip.record.anchor if tip else None,
        )

    def _note(self, session_key: bytes) -> SessionNote | None:
        return self.ledger.note(session_key) if self.identity.named and self.ledger else None

    def _rewrites(self, note: SessionNote, tip: Entry | None) -> bool:
        """Whether the client pruned or compacted the thread, rather than going on without the proxy."""
        conversation = self.conversation
        if note.link in conversation.chain:
            return False
        unknown = conversation.facts[tip.record.length if tip else 0 :]
        if any(message.digest in note.landmarks for message in unknown):
            return True
        (turn, *others) = conversation.replies or [range(0)]
        return tip is None and not others and (note.compacting or not thinks_at(conversation, turn.start))

    def _bound_turns(self, tip: Entry | None, before_rewrite: SessionNote | None) -> list[int]:
        """The turns since the tip whose thinking is, or may be, signed against all before it."""
        known = tip.record.length if tip else 0

        def may_be_bound(start: int) -> bool:
            return tip.record.bound_model if tip and start == known else not before_rewrite or before_rewrite.bound

        starts = (turn.start for turn in self.conversation.replies if turn.start >= known)
        return [start for start in starts if thinks_at(self.conversation, start) and may_be_bound(start)]

    def _name(self, note: SessionNote | None, root: str, rewritten: bool) -> str:
        if self.identity.agent_id:
            return f"a:{self.identity.agent_id}"
        if self.identity.side and not self.identity.compacting:
            return f"t:{root[:8]}"
        if note is None:
            return ""
        goes_on = rewritten or note.compacting or note.first == self.conversation.facts[0].digest
        goes_on = goes_on or bool(_CONTINUED.search(self.conversation.messages[0].words))
        return note.thread if goes_on or self.conversation.continues else f"t:{root[:8]}"

    def _settings(self, note: SessionNote | None, thread: str, rewritten: bool) -> ThreadSettings:
        opening = is_opening(self.conversation)
        if note and (rewritten or (opening and self.request.steps and note.settings.opened)):
            return note.settings
        experiment, arm = self._arm(note, opening)
        if not (opening or self.request.detached) or not self.request.steps or arm == "control":
            return ThreadSettings(experiment=experiment, arm=arm)
        return ThreadSettings(opened=True, decisions=self.decide(thread), experiment=experiment, arm=arm)

    def _arm(self, note: SessionNote | None, opening: bool) -> tuple[str, Arm]:
        """A session stays in the arm that it started in, and its sub-agents follow it."""
        caller = self.request.caller
        if elder := note or (self._note(self.keys.session_key_of("")) if self.identity.agent_id else None):
            return elder.settings.experiment, elder.settings.arm
        if not (caller.holdout and opening) or self.request.left_alone:
            return "", ""
        drawn = self.request.headers.get(ARM_HEADER)
        is_control = drawn == "control" if drawn in ("control", "treatment") else self.keys.draw() < caller.holdout
        return str(Experiment.of(caller)), "control" if is_control else "treatment"
