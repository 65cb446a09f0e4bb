"""Finds the newest record on a request's path."""

import logging
from dataclasses import dataclass

from proxy.dialects.conversation import Conversation
from proxy.errors import Refused
from proxy.ledger.entry import Entry
from proxy.ledger.history import ThreadHistory
from proxy.ledger.keys import Keys
from proxy.ledger.ledger import Ledger
from proxy.ledger.records import ThreadSettings
from proxy.ledger.store import LedgerUnavailable
from proxy.pipeline.lineage import is_bound, is_opening
from proxy.pipeline.request import Prepared

log = logging.getLogger(__name__)


def ledger_unavailable() -> Refused:
    """The agent retries this. A refused signature would make it drop its thinking for good."""
    message = "context-guru cannot reach its ledger, and this conversation depends on it. Its log says why; try again."
    return Refused(503, "ledger_unavailable", message, retry_after=5)


@dataclass(frozen=True, kw_only=True)
class Recalled:
    keys: Keys
    tip: Entry | None
    history: ThreadHistory
    readable: bool = True
    """False if only memory could be asked."""


def recall(ledger: Ledger, prepared: Prepared, conversation: Conversation) -> Recalled | None:
    """None if the ledger is away and memory cannot stand in. Then the body goes out as it came, unrecorded."""
    identity, request, keys = prepared.identity, prepared.request, None
    try:
        salt = ledger.salt(request.caller.tenant)
        keys = Keys(salt, conversation, identity.session, identity.agent_id, detached=request.detached)
        if is_opening(conversation):
            tip = ledger.find([keys.opening(len(conversation.messages))], prepared.sent_at) if identity.named else None
        elif (tip := ledger.find(keys.candidates(), prepared.sent_at)) and _is_in_another_arm(
            ledger, prepared, conversation, keys, tip.record.settings
        ):
            keys = keys.apart()
            tip = ledger.find(keys.candidates(), prepared.sent_at)
    except LedgerUnavailable as error:
        log.debug("%s", error)
        return _from_memory(ledger, conversation, keys) if keys else None
    return Recalled(keys=keys, tip=tip, history=ThreadHistory.of(tip))


def _from_memory(ledger: Ledger, conversation: Conversation, keys: Keys) -> Recalled | None:
    tip = ledger.remembered(keys.candidates())[0] if conversation.replies else None
    recalled = Recalled(keys=keys, tip=tip, history=ThreadHistory.of(tip), readable=False)
    if not conversation.replies or (tip and tip.record.length >= conversation.replies[-1].start):
        return recalled
    if not is_bound(conversation, recalled.history):
        return recalled if tip else None
    if ledger.in_doubt(keys.request(len(conversation.messages))):
        raise ledger_unavailable()
    # A record on an older turn would hide, for good, the edits that the store holds for the turns since.
    return None


def _is_in_another_arm(
    ledger: Ledger, prepared: Prepared, conversation: Conversation, keys: Keys, found: ThreadSettings
) -> bool:
    """Two sessions may run alike, as a script's do. Unlike a fork, each has an opening and an arm of its own."""
    if not (prepared.identity.named and conversation.replies and (found.arm or prepared.request.caller.holdout)):
        return False
    if not (own := ledger.find([keys.opening(conversation.replies[0].start)])):
        return False
    return (own.record.settings.experiment, own.record.settings.arm) != (found.experiment, found.arm)
