"""Asks the provider for an hour where the client asked for five minutes. No lifetime is ever shortened."""

from proxy.cachemodel.lifetimes import FIVE_MINUTES, HOUR, CacheLifetime
from proxy.cachemodel.policies import POLICIES
from proxy.cachemodel.policies.base import Arrival
from proxy.dialects.anthropic.marks import mark_for
from proxy.dialects.conversation import Conversation
from proxy.dialects.spans import items, members, splice
from proxy.ledger.claims import request_row
from proxy.ledger.ledger import Entry
from proxy.ledger.records import Lengthened, Record
from proxy.ledger.store import LedgerStore
from proxy.pipeline.request import Prepared, Shaped
from proxy.pricing import Prices

_KEY = "cache_control"
_BYTES_PER_TOKEN = 4


def is_left_alone(prepared: Prepared, record: Record) -> bool:
    """Neither pinged nor given another lifetime, whatever the strategy."""
    request = prepared.request
    untouched = request.bypassed or request.caller.config.mode == "observe" or record.head.arm == "control"
    return untouched or request.detached or prepared.identity.side


def choose(
    prepared: Prepared,
    conversation: Conversation,
    record: Record,
    tip: Entry | None,
    store: LedgerStore,
    prices: Prices,
) -> Lengthened:
    caller, config = prepared.request.caller, prepared.request.caller.config.cache
    if not config.in_use or conversation.dialect.provider != "anthropic" or is_left_alone(prepared, record):
        return ""
    if conversation.cache_lifetime.seconds != FIVE_MINUTES:
        return ""
    arrival = Arrival(
        config=config,
        gaps=caller.idle_gaps,
        rates=prices.rates(conversation.model, at=prepared.sent_at),
        main=not record.thread,
        asked=FIVE_MINUTES,
        warm=_warm_lifetime(tip, prepared.sent_at, store) if tip else 0,
    )
    if POLICIES[config.policy].lifetime(arrival) >= HOUR:
        return "all"
    smallest = config.head_ttl_min_bytes or config.head_ttl_min_tokens * _BYTES_PER_TOKEN
    return "head" if config.head_ttl_1h and len(conversation.body) >= smallest else ""


def _warm_lifetime(tip: Entry, now: float, store: LedgerStore) -> int:
    lifetime = HOUR if tip.record.lengthened == "all" else FIVE_MINUTES
    if now > tip.sent_at + lifetime:
        row = request_row(tip, store)
        return lifetime if row and now <= row.kept_until else 0
    return lifetime


def lengthen(shaped: Shaped) -> None:
    """Comes after every other change to the marks, since a 1-hour mark may not follow a shorter one."""
    conversation, draft, extent = shaped.conversation, shaped.draft, shaped.entry.record.lengthened
    if not extent:
        return
    if conversation.tools.marks:
        draft.tools = _for_an_hour(draft.tools or conversation.tools.raw)
    if conversation.system.marks:
        draft.system = _for_an_hour(draft.system or conversation.system.raw)
    if extent == "head":
        return
    for index in {*draft.replaced, *(index for index, _ in conversation.message_marks)}:
        draft.replaced[index] = [_for_an_hour(message) for message in draft.message(index)]
    if conversation.value(_KEY):
        draft.fields[_KEY] = mark_for(HOUR)
    shaped.cache_lifetime = CacheLifetime(HOUR, HOUR, explicit=True)


def _for_an_hour(raw: bytes) -> bytes:
    marks = _marks_in(raw, (0, len(raw))) if _KEY.encode() in raw else []
    return splice(raw, [(*span, mark_for(HOUR)) for span in marks])


def _marks_in(raw: bytes, span: tuple[int, int]) -> list[tuple[int, int]]:
    """Follows `content` only: a tool's input or schema may have a key of the same name."""
    if raw.startswith(b"[", span[0]):
        return [mark for item in items(raw, span) for mark in _marks_in(raw, item)]
    if not raw.startswith(b"{", span[0]):
        return []
    fields = members(raw, span)
    own = [fields[_KEY]] if _KEY in fields and raw.startswith(b"{", fields[_KEY][0]) else []
    return own + (_marks_in(raw, fields["content"]) if "content" in fields else [])
