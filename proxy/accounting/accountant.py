"""Turns a finished exchange into its Outcome. Tokens are counted here, after the reply, off the request path."""

from dataclasses import replace

from proxy.accounting import reasons
from proxy.accounting.baseline import Bill, CacheCoverage, Settled, coverage_by_usage, coverage_of, settle
from proxy.accounting.compaction import BaselineThreads, compaction_limit, sent_request
from proxy.accounting.completed import Completed
from proxy.accounting.differences import MARKERS, Difference, Sizes, is_component, measure
from proxy.accounting.inventory import InventoryReader
from proxy.accounting.past import EarlierUsage, PastRequests
from proxy.accounting.reported import rates_of, reported
from proxy.accounting.scale import Scales
from proxy.accounting.shares import changes, component_runs
from proxy.ledger.store import LedgerRow, LedgerStore
from proxy.outcome import Money, Outcome, changed
from proxy.pipeline.request import Shaped
from proxy.pricing import Prices
from proxy.request_priority import request_priority
from proxy.savings import lines_usd
from proxy.tokens import count_tokens
from proxy.usage import Usage


class Accountant:
    """To be used from one thread, except for `cost_only`."""

    def __init__(self, prices: Prices, store: LedgerStore) -> None:
        self._prices = prices
        self.scales = Scales()
        self._inventories = InventoryReader()
        self._past = PastRequests(store)
        self._baselines = BaselineThreads(store)

    def outcome(self, completed: Completed) -> Outcome:
        request_priority.pause()
        prepared, earlier = completed.prepared, self._past.usage_before(completed.prepared.shaped)
        before = sum(prepared.conversation.messages.token_counts()) if prepared.conversation else 0
        request_priority.pause()
        outcome = changed(
            reported(self._prices, completed, earlier),
            tokens_before=before,
            tokens_after=before,
            expand_tokens=sum(map(count_tokens, completed.recovered)),
        )
        if completed.status >= 300 or not prepared.shaped:
            return outcome
        return self._with_savings(outcome, completed, prepared.shaped, earlier)

    def without_recount(self, completed: Completed) -> Outcome:
        """`cost_only`, what a warm cache saved, and which tools were used: a gap there would make one look unused."""
        if completed.status >= 300 or not (shaped := completed.prepared.shaped):
            return self.cost_only(completed)
        had_credit = self._past.note_read(shaped) or bool(self._past.usage_before(shaped).same)
        outcome = self.cost_only(completed, None if had_credit else self._past.before_pause(completed.prepared, shaped))
        inventory = self._inventories.inventory(
            shaped, outcome.agent, completed.replies, with_text=outcome.capture_content
        )
        return changed(outcome, inventory=inventory)

    def cost_only(self, completed: Completed, paused: LedgerRow | None = None) -> Outcome:
        """Counts no prompt, so claims nothing for edits. What the usage shows that we added is still charged."""
        shaped, replies = completed.prepared.shaped, completed.replies
        outcome = reported(self._prices, completed, earlier := self._past.usage_before(shaped))
        if completed.status >= 300 or not shaped or not replies or not (first := replies[0].usage):
            return outcome
        self._past.note_usage(shaped, first)
        coverage = coverage_by_usage(shaped, first, earlier.previous)
        outcome = _with_miss(outcome, shaped, coverage, first)
        if not (outcome.money and completed.whole):
            return outcome
        # Taken for a repeat, it earns no credit that needs a count.
        bill = replace(self._bill(completed, outcome.money), repeated=True, paused=paused)
        settled = settle(shaped, Sizes([], [], [], 0), coverage, bill, {})
        components = component_runs(completed.prepared, None, settled.shares)
        return changed(outcome, money=replace(settled.money, declaration_rate=None), components=components)

    def _with_savings(self, outcome: Outcome, completed: Completed, shaped: Shaped, earlier: EarlierUsage) -> Outcome:
        prepared, replies = completed.prepared, completed.replies
        request_priority.pause()
        sizes, shares = measure(shaped, replies[0].cleared_results if replies else 0), dict[str, float]()
        request_priority.pause()
        had_credit = self._past.note_read(shaped) or bool(earlier.same)
        paused = None if had_credit else self._past.before_pause(prepared, shaped)
        if first := replies[0].usage if replies else None:
            self._past.note_usage(shaped, first)
            coverage = coverage_of(shaped, sizes, first, earlier.previous)
            outcome = _with_miss(outcome, shaped, coverage, first)
            if outcome.money and completed.whole:
                bill = replace(self._bill(completed, outcome.money), repeated=bool(earlier.same), paused=paused)
                settled = self._settled(bill, completed, shaped, sizes, coverage, earlier, had_credit)
                outcome, shares = changed(outcome, money=settled.money, **settled.facts), settled.shares
        request_priority.pause()
        components = component_runs(prepared, sizes if completed.whole else None, shares, repeated=bool(earlier.same))
        removed = sum(run.saved_gross for run in components) + (sizes.removed(MARKERS) if completed.whole else 0)
        new_from = shaped.entry.record.new_from
        edited = {
            each.at
            for each in sizes.differences
            if 0 <= each.at < new_from and each.tokens > 0 and is_component(each.line)
        }
        attempted = sum(sizes.client[new_from:]) + sum(sizes.client[index] for index in edited)
        return changed(
            outcome,
            tokens_after=outcome.tokens_before - removed,
            saved_unique=min(max(0, removed), sum(run.saved_unique for run in components)),
            attempted_tokens=attempted,
            frozen_tokens=outcome.tokens_before - attempted if outcome.cache_aware else 0,
            keepalive_pings=paused.pings if paused else 0,
            filtered_decl_tokens=sizes.left_out if completed.whole else 0,
            inventory=self._inventories.inventory(shaped, outcome.agent, replies, with_text=outcome.capture_content),
            components=components,
            changes=changes(shaped),
        )

    def _bill(self, completed: Completed, billed: Money) -> Bill:
        prepared, replies = completed.prepared, completed.replies
        rounds = ((reply.usage, rates_of(self._prices, prepared, reply)) for reply in replies)
        return Bill(
            billed=billed,
            first=replies[0].usage or Usage(),
            tariff=replies[0].tariff,
            visible_output=(replies[-1].usage or Usage()).output_tokens,
            rounds_cost=sum(rates.cost(usage) for usage, rates in rounds if usage and rates),
            baseline_rates=billed.rates,
        )

    def _settled(
        self,
        bill: Bill,
        completed: Completed,
        shaped: Shaped,
        sizes: Sizes,
        coverage: CacheCoverage,
        earlier: EarlierUsage,
        had_credit: bool,
    ) -> Settled:
        """Against the client's own prompt: without our edits, and compacted only where it would have been."""
        prepared, reply, usage = completed.prepared, completed.replies[0], bill.first
        scale = self.scales.learn(shaped, sizes, usage, earlier.previous)
        window = self._prices.window(shaped.conversation.model)
        limit = compaction_limit(prepared, shaped, earlier, window, usage.prompt)
        sent = sent_request(prepared, shaped, sizes, usage, earlier, limit=limit, scale=scale, rates=bill.rates)
        thread, carried, usd, extra = self._baselines.follow(prepared, shaped, sent)
        # The provider's own summary leaves nothing to compare.
        carried, room = (0, 0) if reply.compacted else (carried, max(0, limit - usage.prompt))
        more = min(sent.removed + carried, room)
        rates = rates_of(self._prices, prepared, reply, more) or bill.rates
        bill = replace(bill, baseline_rates=rates, scale=scale, room=room)
        older = [Difference(0, line, round(carried * share / scale)) for line, share in thread.causes.items()]
        sizes = replace(sizes, differences=sizes.differences + older)
        # Two requests from one point of a thread spare the baseline's compaction only once.
        usd = min(0.0, usd) if had_credit else usd
        if extra:
            money = settle(shaped, sizes, coverage, bill, {}).money
            usd -= money.baseline_cost_usd + lines_usd(vars(money))
        request_priority.pause()
        settled = settle(shaped, sizes, coverage, bill, {line: -usd * share for line, share in thread.causes.items()})
        return settled._replace(facts=settled.facts | {"baseline_more_tokens": round(more)})


def _with_miss(outcome: Outcome, shaped: Shaped, coverage: CacheCoverage, usage: Usage) -> Outcome:
    reason, detail = reasons.cache_miss(shaped, coverage, usage)
    return changed(outcome, cache_miss_reason=reason, cache_miss_detail=detail)
