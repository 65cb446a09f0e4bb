"""What the cache strategy saved on a real request: the miss that it avoided, less the premium of a longer lifetime.

The baseline takes the client's cache to have held whatever ours did, at the same price. This puts that right.
"""

from dataclasses import replace

from cachetools import LRUCache

from proxy.accounting.baseline import Bill, CacheCoverage
from proxy.accounting.differences import Sizes
from proxy.accounting.waiting import wait_in
from proxy.cachemodel.lifetimes import HOUR, write_rate
from proxy.cachemodel.waits import Wait
from proxy.ledger.claims import request_row
from proxy.ledger.store import LedgerRow, LedgerStore
from proxy.outcome import Outcome
from proxy.pipeline.request import Prepared, Shaped
from proxy.relay.exchange import Exchange


def waiting_for(exchange: Exchange, *, failed: bool) -> Wait:
    prepared = exchange.prepared
    if failed or not exchange.replies or not prepared.conversation:
        return "retry"
    if prepared.identity.side:
        return "done"
    reply, config = exchange.replies[-1], prepared.request.caller.config.cache
    tools = [part.call.name for part in reply.of_kind("call") if part.call]
    return wait_in(prepared.conversation, reply.stop_reason, tools, config.keepalive_terminal_tools)


def previous_row(prepared: Prepared, shaped: Shaped, store: LedgerStore) -> LedgerRow | None:
    """The thread's previous request, if the pause since was long enough for a ping or a miss."""
    config, entry = prepared.request.caller.config.cache, shaped.entry
    # A request that was answered before has had its credit.
    if not entry.parent or entry.billed:
        return None
    idle = (config.keepalive_idle_seconds, config.keepalive_idle_seconds_1h, config.keepalive_openai_idle_seconds)
    return request_row(entry.parent, store) if prepared.sent_at - entry.parent.sent_at >= min(idle) else None


class PrefixReads:
    """When each request's prefix was last read by one that follows it. Side requests and rewinds make several do so."""

    def __init__(self) -> None:
        self._latest: LRUCache[bytes, float] = LRUCache(8192)

    def note(self, shaped: Shaped) -> bool:
        """Whether an earlier read would have kept the prefix warm for this request, without us."""
        if not (parent := shaped.entry.parent):
            return False
        now, before = shaped.metadata.sent_at, self._latest.get(parent.secret)
        self._latest[parent.secret] = now
        return before is not None and now - before <= shaped.conversation.cache_lifetime.seconds


def with_credit(
    outcome: Outcome, shaped: Shaped, previous: LedgerRow | None, sizes: Sizes, coverage: CacheCoverage, bill: Bill
) -> Outcome:
    assert outcome.money
    usage, rates, extent = bill.first, bill.baseline_rates, shaped.entry.record.lengthened
    # The client's own prompt is larger than ours by what was removed from it.
    removed_read = bill.scale * sum(each.tokens for each in sizes.differences if each.at < coverage.messages)
    removed_unread = bill.scale * sizes.removed_in_all - removed_read
    saved = 0.0
    if previous and (kept := _kept_tokens(shaped, previous, bill, coverage)):
        write = write_rate(rates, shaped.conversation.cache_lifetime.seconds)
        saved = max(0.0, kept + coverage.rewritten + min(removed_read, bill.room) - bill.excess) * (
            write - rates.cache_read
        )
    if extent and usage.cache_write_1h:
        theirs = min(removed_unread, bill.room) - coverage.rewritten if extent == "all" else 0
        saved -= max(0.0, usage.cache_write_1h + theirs) * (rates.cache_write_1h - rates.cache_write)
    return replace(outcome, money=replace(outcome.money, keepalive_saved_usd=saved))


def _kept_tokens(shaped: Shaped, previous: LedgerRow, bill: Bill, coverage: CacheCoverage) -> int:
    """Tokens that were read only because we had kept them."""
    usage, now, parent = bill.first, shaped.metadata.sent_at, shaped.entry.parent
    asked = shaped.conversation.cache_lifetime.seconds
    if not parent or not asked or now - previous.sent_at <= asked:
        return 0
    within_the_hour = now - previous.sent_at <= HOUR
    if parent.record.lengthened == "head" and within_the_hour:
        return usage.cache_read
    # A small read may be a system prompt that another session kept warm.
    if not (coverage.hit or coverage.rewritten or usage.cache_read > usage.cache_write):
        return 0
    if parent.record.lengthened and within_the_hour:
        return usage.cache_read
    return min(usage.cache_read, previous.kept_tokens) if now <= previous.kept_until else 0
