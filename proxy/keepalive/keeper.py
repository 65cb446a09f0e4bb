"""The keep-alive. It does no network I/O and takes its time from a clock, so the server and `replay` both drive it.

keeper.arrived(prepared)            # before a request goes upstream
keeper.answered(completed)             # after its reply
for ping in keeper.due():           # at keeper.next_event
    if call := keeper.claim(ping):
        keeper.settle(ping, answer := post(call))
        keeper.confirm(ping)
    else:
        keeper.withdraw(ping)

`claim` and `confirm` block on the ledger, and may run on any thread. All else belongs to one.
"""

import logging
import math
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace

from cachetools import LRUCache, TTLCache

from proxy.accounting.completed import Completed
from proxy.cachemodel.lifetimes import HOUR, CacheLifetime
from proxy.cachemodel.policies.base import IdleThread
from proxy.clock import Clock
from proxy.keepalive.admission import Admission, idle_thread
from proxy.keepalive.holds import Hold, Holds, UpstreamCall
from proxy.keepalive.pings import Ping, PingAnswer, is_a_miss
from proxy.keepalive.state import HoldState, Pinged, PingReason, PingRefused, ThreadKey, not_held
from proxy.ledger.store import LedgerStore, LedgerUnavailable
from proxy.outcome import Sink
from proxy.pipeline.request import Prepared
from proxy.pricing import Prices
from proxy.routes.registry import ROUTES
from proxy.usage import Usage

log = logging.getLogger(__name__)

MANUAL_GAP_SECONDS = 30
_TRAVEL_SECONDS = 1
_HARMLESS_SETBACK_SECONDS = 5
_REFUSALS_TO_SUSPEND = 3
_REMEMBERED = 8192
_COUNTERS = ("pings", "skipped", "failed", "timed_out", "wrote_instead_of_read")


def _key(prepared: Prepared) -> ThreadKey | None:
    """A side request is no step of its thread, except that a compaction ends it."""
    identity, shaped = prepared.identity, prepared.shaped
    if not shaped or (identity.side and not identity.compacting):
        return None
    return ThreadKey(prepared.request.caller.tenant, identity.session, shaped.entry.record.thread)


class Keeper:
    def __init__(
        self,
        *,
        clock: Clock,
        prices: Prices,
        store: LedgerStore,
        book: Sink,
        publish: Callable[[HoldState], None] = lambda state: None,
        more_models: Collection[str] = (),
    ) -> None:
        self.holds = Holds()
        self.in_use = False
        """Some request has asked to be held."""
        self._clock, self._store, self._book, self._publish = clock, store, book, publish
        self._prices = prices
        self._states: LRUCache[ThreadKey, HoldState] = LRUCache(_REMEMBERED)
        self._pinged_by_hand: TTLCache[ThreadKey, bool] = TTLCache(_REMEMBERED, MANUAL_GAP_SECONDS, clock.now)
        self._suspended: TTLCache[tuple[str, ...], bool] = TTLCache(_REMEMBERED, HOUR, clock.now)
        self._refusals: LRUCache[tuple[str, ...], int] = LRUCache(_REMEMBERED)
        self._admission = Admission(more_models=more_models, is_suspended=self._suspended.__contains__)
        self._counts: Counter[str] = Counter()
        self._spend_usd = 0.0
        self._setting = clock.setting()

    def statistics(self) -> dict[str, float]:
        counts = {name: self._counts[name] for name in _COUNTERS}
        return {"live_sessions": len(self.holds), **counts, "spend_usd": self._spend_usd}

    def state(self, key: ThreadKey) -> HoldState:
        hold = self.holds.get(key)
        return hold.state if hold else self._states.get(key) or HoldState(key=key, sent_at=0.0)

    # Real requests

    def arrived(self, prepared: Prepared) -> None:
        if (key := _key(prepared)) and prepared.shaped:
            # The ledger's path starts anew at a compaction, and memory at a restart.
            began_at = self.state(key).began_at or prepared.shaped.entry.path()[0].sent_at
            self.forget(key)
            sent_at, run = prepared.shaped.metadata.sent_at, prepared.request.headers.get("x-context-guru-run", "")[:64]
            self._states[key] = HoldState(key=key, sent_at=sent_at, began_at=began_at, run=run)
            self._publish(self._states[key])

    def answered(self, completed: Completed, query: bytes = b"") -> IdleThread | None:
        prepared = completed.prepared
        state, shaped = self._states.get(key) if (key := _key(prepared)) else None, prepared.shaped
        # A later request, or a release, has overtaken this one.
        if not state or not shaped or state.sent_at != shaped.metadata.sent_at or state.reason != "no entry":
            return None
        thread = idle_thread(completed, shaped, self._prices, state.began_at or state.sent_at)
        held = self._admission.hold(completed, shaped, thread, state, query) if thread else "stopped"
        state.warm_until = state.sent_at + thread.lifetime if thread else 0.0
        self.in_use |= bool(thread) and held != "not opted in"
        if isinstance(held, str):
            state.reason = held
            self._counts["skipped"] += held != "not opted in" and thread is not None
        else:
            state.reason = ""
            held.update_state()
            self.holds.add(held)
            while surplus := self.holds.one_too_many(state.key.tenant):
                self._release(surplus, "stopped" if surplus.planned else "expired")
        self._publish(state)
        return thread

    def forget(self, key: ThreadKey, before: float = math.inf) -> None:
        """The thread has gone on. Its state is no longer this hold's to tell."""
        if (hold := self.holds.get(key)) and hold.state.sent_at < before:
            self.holds.remove(hold)
            self._states.pop(key, None)

    def release(self, tenant: str | None = None, session: str | None = None, run: str | None = None) -> None:
        """Requests that are under way will not be held either."""

        def is_meant(state: HoldState) -> bool:
            return (
                tenant in (None, state.key.tenant) and session in (None, state.key.session) and run in (None, state.run)
            )

        for hold in self.holds:
            if is_meant(hold.state):
                self._release(hold, "stopped")
        for state in self._states.values():
            if state.reason == "no entry" and is_meant(state):
                state.reason = "stopped"

    def _release(self, hold: Hold, reason: PingReason) -> None:
        if self.holds.get(hold.state.key) is hold:
            self.holds.remove(hold)
            hold.state.reason, hold.planned = reason, 0
            hold.update_state()
            self._publish(hold.state)

    # Pings

    @property
    def next_event(self) -> float:
        return min((hold.next_event for hold in self.holds), default=math.inf)

    def due(self) -> list[Ping]:
        """Also releases the holds whose time is up."""
        before, self._setting = self._setting, self._clock.setting()
        if before - self._setting > _HARMLESS_SETBACK_SECONDS:
            # The clock was set back, so each ping would be that much too late, and pay for a whole write.
            self.release()
        now, pings = self._clock.now(), []
        for hold in self.holds:
            if now >= hold.release_at:
                self._release(hold, "pings used" if hold.planned else "expired")
            elif now < hold.next_event:
                continue
            elif self._is_cold(hold) or self._is_suspended(hold):
                self._counts["skipped"] += 1
                self._release(hold, "stopped" if self._is_cold(hold) else "unavailable")
            else:
                hold.slots_used += 1
                pings.append(self._begin(hold, manual=False))
        return pings

    def manual_ping(self, key: ThreadKey) -> Ping:
        """The Ping button. Raises `PingRefused`."""
        now = self._clock.now()
        if (hold := self.holds.get(key)) and now >= hold.release_at:
            self._release(hold, "pings used" if hold.planned else "expired")
        elif hold and self._is_suspended(hold):
            self._release(hold, "unavailable")
        if not (hold := self.holds.get(key)):
            raise not_held(self.state(key), now)
        if self._is_cold(hold):
            raise PingRefused(409, "cold")
        if key in self._pinged_by_hand or hold.pinging:
            raise PingRefused(429, "too soon")
        self._pinged_by_hand[key] = True
        return self._begin(hold, manual=True)

    def _is_cold(self, hold: Hold) -> bool:
        """As after a laptop's sleep. A ping that came too late would pay for a whole write."""
        return self._clock.now() + _TRAVEL_SECONDS > hold.state.warm_until

    def _is_suspended(self, hold: Hold) -> bool:
        return any(suspect in self._suspended for suspect in hold.suspects)

    def _begin(self, hold: Hold, *, manual: bool) -> Ping:
        hold.pinging = True
        return Ping(hold, hold.call.open(), self._clock.now(), hold.last_sent, manual)

    def claim(self, ping: Ping) -> UpstreamCall | None:
        """What to send; None if the account has no room for it, or if any worker has seen the thread go on."""
        hold = ping.hold
        if not hold.may_ping():
            return None
        try:
            ping.superseded = not self._store.claim_ping(
                hold.row_id,
                # A manual ping is sent to the thread's holder, and so is never stale. The ledger may think it is, since
                # two sessions with the same messages share one record.
                sent_at=ping.at if ping.manual else hold.state.sent_at,
                after=ping.at if ping.manual else ping.after,
                at=ping.at,
                warm_until=ping.at + CacheLifetime(hold.lifetime, hold.lifetime, explicit=True).cold_after(),
            )
        except LedgerUnavailable as error:
            log.debug("a ping is left out: %s", error)
            return None
        body = hold.dialect.ping_body(ping.call.body, hold.output_limit)
        url, body = ROUTES[ping.call.provider].own_call(ping.call.url, hold.asked_model, body)
        call = ping.call._replace(url=url, body=body)
        # The claim may have waited.
        return None if ping.superseded or self._is_cold(hold) or self.holds.get(hold.state.key) is not hold else call

    def withdraw(self, ping: Ping) -> None:
        hold = ping.hold
        self._counts["skipped"] += 1
        hold.pinging, hold.last_sent = False, hold.last_sent if ping.manual else ping.at
        if self.holds.get(hold.state.key) is not hold:
            return
        if ping.superseded:
            # Otherwise the thread would stay on show as held. A later state of another worker's outranks this one.
            self._release(hold, "stopped")
            self._states.pop(hold.state.key, None)
        else:
            hold.update_state()
            self._publish(hold.state)

    def settle(self, ping: Ping, answer: PingAnswer, elapsed_ms: float = 0.0) -> Pinged | None:
        """Books the ping, whatever became of it or of its hold. None if it failed."""
        hold, usage = ping.hold, answer.usage(ping.hold.dialect)
        hold.pinging, hold.last_sent = False, ping.at
        # A reply that was lost, or that tells no usage, is taken to have cost what was expected.
        billed = usage or (hold.expected if answer.may_be_billed or answer.status < 300 else Usage())
        outcome = ping.outcome(answer, billed, reported=usage is not None)
        self._book(replace(outcome, upstream_ms=elapsed_ms))
        ping.kept_tokens = billed.cache_read + billed.cache_write
        self._spend_usd += outcome.money.cost_usd if outcome.money else 0.0
        self._counts.update(pings=1, failed=int(not usage), timed_out=int(answer.may_be_billed))
        if usage:
            self._refusals.pop(hold.suspects[-1], None)
            hold.state.warm_until = ping.at + hold.lifetime if ping.kept_tokens else hold.state.warm_until
        if reason := self._verdict(usage) if usage else self._after_failure(hold, answer.status):
            self._release(hold, reason)
        elif self.holds.get(hold.state.key) is hold:
            hold.update_state()
            self._publish(hold.state)
        return ping.receipt(outcome) if usage else None

    def _verdict(self, usage: Usage) -> PingReason:
        missed = is_a_miss(usage)
        self._counts["wrote_instead_of_read"] += missed
        return "stopped" if missed else ""

    def _after_failure(self, hold: Hold, status: int) -> PingReason:
        credential, with_model, route = hold.suspects
        if status == 429 or status >= 500:
            return ""
        self._refusals[route] = self._refusals.get(route, 0) + 1
        if status in (401, 403):
            self._suspended[credential if status == 401 else with_model] = True
        elif self._refusals[route] >= _REFUSALS_TO_SUSPEND:
            self._suspended[route] = bool(self._refusals.pop(route))
        return "unavailable" if self._is_suspended(hold) else "stopped"

    def confirm(self, ping: Ping) -> None:
        """Lets the thread's next request, on any worker, know what a ping kept for it."""
        if ping.kept_tokens:
            try:
                self._store.confirm_ping(ping.hold.row_id, until=ping.at + ping.hold.lifetime, tokens=ping.kept_tokens)
            except LedgerUnavailable as error:
                log.debug("a ping will earn no credit: %s", error)
