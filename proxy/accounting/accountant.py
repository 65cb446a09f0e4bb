"""Turns a finished exchange into its Outcome. Tokens are counted here, after the reply, off the request path."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from cachetools import LRUCache

from proxy.accounting import reasons
from proxy.accounting.baseline import Bill, coverage_by_usage, coverage_of, settle, unread_rate
from proxy.accounting.compaction import Delay, compaction_limit, room_before_compaction
from proxy.accounting.credit import PrefixReads, previous_row, waiting_for, with_credit
from proxy.accounting.differences import FILTER, MARKERS, Sizes, measure
from proxy.accounting.estimate import with_estimate
from proxy.accounting.inventory import InventoryReader
from proxy.accounting.scale import Scales
from proxy.accounting.shares import changes, component_runs
from proxy.dialects.replies import Reply
from proxy.outcome import CacheTtl, ModelCall, Money, Outcome, Parameters
from proxy.pipeline.identity import Identity, agent_name, is_subscription, project_name
from proxy.pipeline.request import Prepared, Shaped
from proxy.pricing import Prices
from proxy.relay.exchange import Exchange
from proxy.tokens import count_tokens
from proxy.usage import Pass, Rates, Usage


@dataclass(kw_only=True)
class Report:
    """What the relay saw of an exchange."""

    exchange: Exchange
    status: int = 200
    whole: bool = True
    """The last round's reply was received to its end."""
    limits: Mapping[str, str] = field(default_factory=dict)
    cg_latency_ms: float = 0.0
    upstream_ms: float = 0.0
    ttfb_ms: float = 0.0


def header(prepared: Prepared) -> Outcome:
    """What can be said of a request without its reply."""
    request, conversation, shaped = prepared.request, prepared.conversation, prepared.shaped
    agent = prepared.identity.agent_id
    return Outcome(
        ts=round(prepared.sent_at * 1000),
        tenant_id=request.caller.tenant,
        session_id=prepared.identity.session,
        thread=shaped.entry.record.thread if shaped else agent and f"a:{agent}",
        provider=request.dialect.provider,
        route=request.dialect.path,
        model=conversation.model if conversation else "",
        agent=agent_name(request.headers),
        project=project_name(conversation) if conversation else "",
        run=request.headers.get("x-context-guru-run", "")[:64],
        subscription=is_subscription(request.headers),
        preset=request.caller.config.preset,
        mode=request.caller.config.mode,
        bypassed=request.bypassed,
        bound=bool(shaped and shaped.metadata.bound),
        experiment=shaped.entry.record.head.experiment if shaped else "",
        arm=shaped.entry.record.head.arm if shaped else "",
        capture_content=request.caller.capture_content,
    )


def late_call(prepared: Prepared, call: ModelCall) -> Outcome:
    return replace(header(prepared), kind="model_call", model_calls=(call,))


class Accountant:
    """To be used from one thread, except for `cost_only` and `rates`."""

    def __init__(self, prices: Prices) -> None:
        self._prices = prices
        self.scales = Scales()
        self._weigher = InventoryReader()
        self._reads = PrefixReads()
        self._delays: LRUCache[tuple[str, ...], Delay] = LRUCache(8192)

    def outcome(self, report: Report) -> Outcome:
        prepared, outcome = report.exchange.prepared, self._reported(report)
        before = sum(message.tokens for message in prepared.conversation.messages) if prepared.conversation else 0
        recovered = sum(map(count_tokens, report.exchange.recovered))
        outcome = replace(outcome, tokens_before=before, tokens_after=before, expand_tokens=recovered)
        if report.status >= 300 or not prepared.shaped:
            return outcome
        return self._with_savings(outcome, report, prepared.shaped)

    def without_recount(self, report: Report) -> Outcome:
        """`cost_only`, and which tools were used: a gap there would make one look unused."""
        outcome = self.cost_only(report)
        if report.status >= 300 or not (shaped := report.exchange.prepared.shaped):
            return outcome
        self._reads.note(shaped)
        return replace(outcome, inventory=self._weigher.inventory(shaped, outcome.agent, report.exchange.replies))

    def cost_only(self, report: Report) -> Outcome:
        """Counts no prompt, so claims no saving. What the usage shows that we added to the bill is still charged."""
        prepared, replies, outcome = report.exchange.prepared, report.exchange.replies, self._reported(report)
        if report.status >= 300 or not (shaped := prepared.shaped) or not replies or not (first := replies[0].usage):
            return outcome
        coverage, sizes = coverage_by_usage(shaped, first), Sizes([], [], [], 0)
        reason, detail = reasons.cache_miss(shaped, coverage, first)
        outcome = replace(outcome, cache_miss_reason=reason, cache_miss_detail=detail)
        if outcome.money and report.whole:
            bill = self._bill(report, outcome.money)
            money, dollars = settle(shaped, sizes, coverage, bill, {})
            components = component_runs(prepared, None, dollars)
            outcome = replace(outcome, money=replace(money, declaration_rate=None), components=components)
            outcome = with_credit(outcome, shaped, None, sizes, coverage, bill)
        shaped.entry.billed = first
        return outcome

    def _reported(self, report: Report) -> Outcome:
        """What the request and the reply say of themselves."""
        exchange = report.exchange
        prepared, replies = exchange.prepared, exchange.replies
        conversation, last = prepared.conversation, replies[-1] if replies else Reply()
        calls = [call for round_ in exchange.rounds for call in round_.calls]
        outcome = header(prepared)
        outcome = replace(
            outcome,
            model=(replies[0].fallback if replies else "") or outcome.model,
            status=report.status,
            limits=report.limits,
            response_id=str((replies[0] if replies else last).document.get("id") or ""),
            stop_reason=last.stop_reason,
            waiting_for=waiting_for(exchange, failed=report.status >= 300 or not report.whole),
            tools_called=tuple(part.call.name for part in last.of_kind("call") if part.call),
            parameters=conversation.dialect.parameters(conversation) if conversation else Parameters(),
            messages=len(conversation.messages) if conversation else 0,
            expands=len(calls),
            expands_missing=sum(bool(call.marker) and not call.found for call in calls),
            expands_malformed=sum(not call.marker for call in calls),
            reverts=sum(run.reverted for run in prepared.runs.values()),
            uncompressed_reason=reasons.uncompressed(prepared),
            cg_latency_ms=report.cg_latency_ms,
            upstream_ms=report.upstream_ms,
            ttfb_ms=report.ttfb_ms,
            components=component_runs(prepared, None, {}),
            model_calls=tuple(prepared.model_calls),
        )
        outcome = self._billed(outcome, report)
        return _with_thread(outcome, prepared.shaped, side=prepared.identity.side) if prepared.shaped else outcome

    def rates(self, prepared: Prepared, reply: Reply, more_tokens: float = 0) -> Rates | None:
        own = Pass(reply.fallback, (reply.usage or Usage()) + Usage(round(more_tokens)))
        return self._prices.pass_rates(
            own, reply, _model(prepared, reply), at=prepared.sent_at, asked=asked_tariff(prepared)
        )

    def _billed(self, outcome: Outcome, report: Report) -> Outcome:
        """The cost, with no saving claimed."""
        prepared = report.exchange.prepared
        replies = [with_estimate(reply, prepared) for reply in report.exchange.replies]
        outcome = replace(outcome, usage=sum((reply.total for reply in replies), Usage()))
        if not (billed := [reply for reply in replies if reply.usage]):
            rates = self.rates(prepared, Reply()) if report.status >= 400 and report.whole else None
            return replace(outcome, money=Money(rates=rates, cost_usd=0.0, baseline_cost_usd=0.0) if rates else None)
        asked = asked_tariff(prepared)
        charges = [
            self._prices.charge(each, _model(prepared, each), at=prepared.sent_at, asked=asked) for each in billed
        ]
        if not charges[0]:
            return replace(outcome, token_accounting="partial")
        charge = sum(filter(None, charges[1:]), charges[0])
        known = charge.complete and all(charges) and len(billed) == len(replies)
        if known and any(reply.unreported is not None for reply in replies):
            return replace(outcome, money=Money.of(charge), token_accounting="estimated")
        whole = known and report.whole
        return replace(outcome, money=Money.of(charge), token_accounting="complete" if whole else "partial")

    def _with_savings(self, outcome: Outcome, report: Report, shaped: Shaped) -> Outcome:
        prepared, replies = report.exchange.prepared, report.exchange.replies
        sizes = measure(shaped, replies[0].cleared_results if replies else 0)
        dollars: dict[str, float] = {}
        store = report.exchange.pipeline.ledger.store
        previous = None if self._reads.note(shaped) else previous_row(prepared, shaped, store)
        if first := replies[0].usage if replies else None:
            coverage = coverage_of(shaped, sizes, first)
            reason, detail = reasons.cache_miss(shaped, coverage, first)
            outcome = replace(outcome, cache_miss_reason=reason, cache_miss_detail=detail)
            if outcome.money and report.whole:
                delay = self._delay(outcome, prepared.identity)
                charges = delay.settle(sizes)
                priced = replace(sizes, differences=sizes.differences + delay.lead)
                bill = self._compared(self._bill(report, outcome.money), report, shaped, priced)
                if bill.excess:
                    rate = (
                        bill.rates.cache_read if coverage.hit or coverage.rewritten else unread_rate(first, bill.rates)
                    )
                    delay.owe(priced, usd=bill.excess * rate, gained=bill.gained / bill.scale)
                money, dollars = settle(shaped, priced, coverage, bill, charges)
                outcome = _with_split(replace(outcome, money=money), shaped, first, bill)
                outcome = with_credit(outcome, shaped, previous, priced, coverage, bill)
        components = component_runs(prepared, sizes if report.whole else None, dollars)
        removed = sum(run.saved_gross for run in components) + (sizes.removed(MARKERS) if report.whole else 0)
        new_from = shaped.entry.record.new_from
        edited = {
            difference.at
            for difference in sizes.differences
            if 0 <= difference.at < new_from and difference.tokens > 0 and difference.line != FILTER
        }
        attempted = sum(sizes.client[new_from:]) + sum(sizes.client[index] for index in edited)
        shaped.entry.billed = first
        return replace(
            outcome,
            tokens_after=outcome.tokens_before - removed,
            saved_unique=min(max(0, removed), sum(run.saved_unique for run in components)),
            attempted_tokens=attempted,
            frozen_tokens=outcome.tokens_before - attempted if outcome.cache_aware else 0,
            keepalive_pings=previous.pings if previous else 0,
            filtered_decl_tokens=sizes.removed(FILTER) if report.whole else 0,
            inventory=self._weigher.inventory(shaped, outcome.agent, replies),
            components=components,
            changes=changes(shaped) if outcome.capture_content else (),
        )

    def _bill(self, report: Report, billed: Money) -> Bill:
        prepared, replies = report.exchange.prepared, report.exchange.replies
        first, last = replies[0].usage or Usage(), replies[-1].usage or Usage()
        rounds = ((reply.usage, self.rates(prepared, reply)) for reply in replies)
        return Bill(
            first=first,
            visible_output=last.output_tokens,
            cost=billed.cost_usd,
            rounds_cost=sum(rates.cost(usage) for usage, rates in rounds if usage and rates),
            passes=billed.passes,
            fees=billed.fees_usd,
            rates=billed.rates,
            baseline_rates=billed.rates,
        )

    def _compared(self, bill: Bill, report: Report, shaped: Shaped, sizes: Sizes) -> Bill:
        """Adds what is known of the client's own prompt."""
        prepared, reply = report.exchange.prepared, report.exchange.replies[0]
        scale, prompt = self.scales.learn(shaped, sizes, bill.first), bill.first.prompt
        removed = scale * sizes.removed_in_all
        room, gained = room_before_compaction(
            shaped,
            limit=compaction_limit(prepared, shaped, self._prices.window(shaped.conversation.model), prompt),
            prompt=prompt,
            removed=removed,
            preamble=scale * sizes.preamble,
        )
        room, excess = (0, 0) if reply.compacted else (max(0, room), max(0, -room))
        rates = self.rates(prepared, reply, min(removed, room)) or bill.rates
        return replace(bill, baseline_rates=rates, scale=scale, room=room, excess=excess, gained=gained)

    def _delay(self, outcome: Outcome, identity: Identity) -> Delay:
        thread = outcome.tenant_id, outcome.session_id, outcome.thread
        return Delay() if identity.side and not identity.compacting else self._delays.setdefault(thread, Delay())


def _model(prepared: Prepared, reply: Reply) -> str:
    return (prepared.conversation.model if prepared.conversation else "") or str(reply.document.get("model", ""))


def asked_tariff(prepared: Prepared) -> dict[str, str]:
    """What the request says about its price."""
    if not (conversation := prepared.conversation):
        return {}
    lifetime = str(conversation.block("prompt_cache_options").get("ttl", ""))
    return {name: conversation.text(name) for name in ("speed", "inference_geo")} | {"write_ttl": lifetime}


def _with_thread(outcome: Outcome, shaped: Shaped, *, side: bool) -> Outcome:
    entry, conversation, lifetime = shaped.entry, shaped.conversation, shaped.cache_lifetime.seconds
    new = conversation.messages[conversation.replies[-1].stop if conversation.replies else 0 :]
    results = sum(message.results for message in new)
    ttl: CacheTtl = "none" if not lifetime else "ephemeral_1h" if lifetime >= 3600 else "ephemeral_5m"
    return replace(
        outcome,
        user_prompt=not (results or side or outcome.thread) and any(message.role == "user" for message in new),
        tool_results=results,
        tool_errors=sum(message.failures for message in new),
        cache_aware=entry.record.lifetime > 0,
        cache_ttl=ttl,
        lengthened=entry.record.lengthened == "all",
        gap_ms=max(0, round((entry.sent_at - entry.parent.sent_at) * 1000)) if entry.parent else None,
    )


def _with_split(outcome: Outcome, shaped: Shaped, usage: Usage, bill: Bill) -> Outcome:
    """The hit is ours only if the snapshot moved, and the stable half was read and not written."""
    if not shaped.split_stable or not outcome.money:
        return outcome
    stable, previous = round(count_tokens(shaped.split_stable) * bill.scale), shaped.entry.parent
    moved = not previous or previous.record.preamble.split_tail != shaped.entry.record.preamble.split_tail
    credited = moved and not shaped.entry.billed and usage.cache_read >= stable > usage.cache_write
    saved = stable * (max(bill.rates.cache_write, bill.rates.input) - bill.rates.cache_read) if credited else 0.0
    money = replace(outcome.money, cachesplit_saved_usd=saved)
    return replace(outcome, split_stable_tokens=stable, split_tail_moved=moved, money=money)
