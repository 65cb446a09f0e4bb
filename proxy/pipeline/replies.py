"""Records the replies that later requests cannot be repeated without."""

import logging
from dataclasses import replace

import msgspec

from proxy.dialects.messages import Message
from proxy.dialects.rounds import Round
from proxy.dialects.spans import Json, dumps
from proxy.ledger.ledger import Ledger
from proxy.ledger.store import LedgerUnavailable
from proxy.pipeline.lineage import binds_anew
from proxy.pipeline.request import Shaped

log = logging.getLogger(__name__)


def commit_reply(ledger: Ledger, shaped: Shaped, document: Json, rounds: list[Round]) -> None:
    """For a reply that hides rounds, tells an opening apart or binds a thread. Call it before the client has it all."""
    _commit(ledger, shaped, shaped.keys.reply(shaped.entry.record.length, _kept(shaped, document)), rounds)


def commit_unfinished(ledger: Ledger, shaped: Shaped, documents: list[Json], rounds: list[Round]) -> None:
    """A client may keep part of a reply. Thinking that came after hidden rounds is valid only with them."""
    signatures = [each for document in documents for kept in _kept(shaped, document) for each in kept.signatures]
    _commit(
        ledger, shaped, [shaped.keys.thought(shaped.entry.record.length, each) for each in signatures if each], rounds
    )


def _commit(ledger: Ledger, shaped: Shaped, secrets: list[bytes], rounds: list[Round]) -> None:
    asked, metadata = shaped.entry, replace(shaped.metadata, note=None)
    record = msgspec.structs.replace(
        asked.record, parent=asked.secret, reply=True, edits=[], folds=[], bound_turns=[], rounds=list(rounds)
    )
    if binds_anew(shaped.conversation, record):
        record = msgspec.structs.replace(record, bound_model=True)
    for secret in secrets:
        try:
            ledger.commit(secret, record, asked, metadata)
        except LedgerUnavailable as error:
            log.debug("a reply is recorded in memory only: %s", error)
            ledger.hold(secret, record, asked, metadata)


def _kept(shaped: Shaped, document: Json) -> list[Message]:
    dialect = shaped.conversation.dialect
    return [dialect.read_raw_message(dumps(message)) for message in dialect.as_history(document)]
