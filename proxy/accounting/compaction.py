"""Follows each thread's baseline through compactions. `proxy.cachemodel.compaction` has the rules."""

from contextlib import suppress

import msgspec
from cachetools import LRUCache

from proxy.accounting.differences import OUR_COSTS, Sizes
from proxy.accounting.past import EarlierUsage
from proxy.cachemodel.compaction import (
    LARGEST_WINDOW,
    WINDOW_LINE,
    BaselineThread,
    Compared,
    SentRequest,
    agents_limit,
    compare,
    told_window,
)
from proxy.cachemodel.lifetimes import write_rate
from proxy.ledger.sealing import row_id
from proxy.ledger.store import LedgerStore, LedgerUnavailable
from proxy.pipeline.identity import agent_name
from proxy.pipeline.request import Prepared, Shaped
from proxy.usage import Rates, Usage

_REMEMBERED = 16_384


def compaction_limit(prepared: Prepared, shaped: Shaped, earlier: EarlierUsage, window: int | None, prompt: int) -> int:
    """The size of prompt at which this thread is compacted when it is left to itself."""
    headers, conversation = prepared.request.headers, shaped.conversation
    window = window or LARGEST_WINDOW
    # On Bedrock the betas are in the body.
    if prompt > window or "context-1m" in str(conversation.value("anthropic_beta") or headers.get("anthropic-beta")):
        window = max(window, LARGEST_WINDOW)
    limits = [agents_limit(agent_name(headers, conversation), window), conversation.dialect.compacts_at(conversation)]
    # A thread that has gone on past a limit is not held to it: users can move it, or turn it off.
    passed = earlier.before_previous if prepared.identity.compacting else earlier.previous
    survived = passed.prompt if passed else 0
    return min([window, *(limit for limit in limits if limit and limit > survived)])


def sent_request(
    prepared: Prepared,
    shaped: Shaped,
    sizes: Sizes,
    usage: Usage,
    earlier: EarlierUsage,
    *,
    limit: int,
    scale: float,
    rates: Rates,
) -> SentRequest:
    headers, replies = prepared.request.headers, shaped.conversation.replies

    def prompt_before(steps: int, known: Usage | None) -> float:
        """After a restart, or on another worker, it is judged by the share of the text that has come since."""
        since = sum(sizes.sent[replies[-steps].start :]) if len(replies) >= steps else 0
        return known.prompt if known else usage.prompt * (1 - since / max(1, sizes.total))

    lines = {each.line for each in sizes.differences} - set(OUR_COSTS)
    removed = {line: tokens for line in lines if (tokens := sizes.removed(line)) > 0}
    window = told_window(headers)
    return SentRequest(
        prompt=usage.prompt,
        output=usage.output_tokens,
        removed=scale * sizes.removed_in_all,
        removed_by={line: tokens / sum(removed.values()) for line, tokens in removed.items()},
        preamble=min(scale * sizes.preamble, usage.prompt),
        previous=prompt_before(1, earlier.previous),
        before_previous=prompt_before(2, earlier.before_previous),
        limit=limit,
        earlier_limit=agents_limit(agent_name(headers, shaped.conversation), window) if window else None,
        earlier_line=WINDOW_LINE,
        first=shaped.entry.parent is None,
        compacting=prepared.identity.compacting,
        rates=rates,
        write_rate=write_rate(rates, shaped.conversation.cache_lifetime.seconds),
    )


class BaselineThreads:
    """Each change is kept on the ledger's row of the request that made it, for other workers and for a restart."""

    def __init__(self, store: LedgerStore) -> None:
        self._store = store
        self._after: LRUCache[bytes, BaselineThread] = LRUCache(_REMEMBERED)

    def follow(self, prepared: Prepared, shaped: Shaped, sent: SentRequest) -> Compared:
        identity, entry = prepared.identity, shaped.entry
        if identity.side and not identity.compacting:
            return Compared(BaselineThread())
        try:
            before = self._before(shaped)
        except LedgerUnavailable:
            return Compared(BaselineThread())
        compared = compare(before, sent)
        self._after[entry.secret] = compared.thread
        if compared.thread != before:
            with suppress(LedgerUnavailable):
                stored = msgspec.msgpack.encode((entry.record.thread, compared.thread))
                self._store.note_baseline(row_id(entry.secret), stored)
        # With no name for the session our own compactions cannot be followed, so the baseline's earn nothing.
        return compared if identity.named else compared._replace(usd=min(0.0, compared.usd))

    def _before(self, shaped: Shaped) -> BaselineThread:
        entry, parent = shaped.entry, shaped.entry.parent
        request = parent.parent if parent and parent.record.reply else parent
        if request and (known := self._after.get(request.secret)):
            return known
        changes = self._store.baselines(row_id(shaped.keys.session_key))
        path = {row_id(each.secret) for each in parent.path()} if parent and changes else set()
        for row, stored in changes:
            name, thread = msgspec.msgpack.decode(stored, type=tuple[str, BaselineThread])
            # A compacted thread has no path to its past, and goes on from the last that was known of it.
            if row in path if parent else name == entry.record.thread and row != row_id(entry.secret):
                return thread
        return BaselineThread()
