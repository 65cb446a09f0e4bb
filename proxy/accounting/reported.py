"""What a request and its replies say of themselves: who sent it, and what it cost. No prompt is counted for this."""

from collections.abc import Mapping

from proxy.accounting import reasons
from proxy.accounting.completed import Completed
from proxy.accounting.estimate import with_estimate
from proxy.accounting.past import EarlierUsage
from proxy.accounting.waiting import waiting_for
from proxy.cachemodel.compaction import told_window
from proxy.cachemodel.lifetimes import HOUR
from proxy.dialects.replies import Reply
from proxy.outcome import CacheTtl, ModelCall, Money, Outcome, Parameters, changed
from proxy.pipeline.identity import agent_name, is_one_shot, project_name
from proxy.pipeline.request import Prepared, Shaped
from proxy.pricing import Prices
from proxy.usage import Pass, Rates, Usage


def header(prepared: Prepared) -> Outcome:
    """What can be said of a request without its reply."""
    request, conversation, shaped = prepared.request, prepared.conversation, prepared.shaped
    agent = prepared.identity.agent_id
    return Outcome(
        ts=round(prepared.sent_at * 1000),
        tenant_id=request.caller.tenant,
        session_id=prepared.identity.session,
        thread=shaped.entry.record.thread if shaped else agent and f"a:{agent}",
        provider=request.route.name,
        route=request.dialect.path,
        model=conversation.model if conversation else "",
        agent=agent_name(request.headers, conversation),
        one_shot=is_one_shot(request.headers),
        project=project_name(conversation) if conversation else "",
        run=request.headers.get("x-context-guru-run", "")[:64],
        traceparent=traceparent(request.headers),
        compact_window=told_window(request.headers),
        subscription=request.route.is_subscription(request.headers),
        preset=request.caller.config.preset,
        mode=request.caller.config.mode,
        bypassed=request.bypassed,
        bound=bool(shaped and shaped.metadata.bound),
        experiment=shaped.entry.record.settings.experiment if shaped else "",
        arm=shaped.entry.record.settings.arm if shaped else "",
        capture_content=request.caller.capture_content,
    )


def traceparent(headers: Mapping[str, str]) -> str:
    return headers.get("traceparent", "")[:128]


def late_call(prepared: Prepared, call: ModelCall) -> Outcome:
    return changed(header(prepared), kind="model_call", model_calls=(call,))


def reported(prices: Prices, completed: Completed, earlier: EarlierUsage) -> Outcome:
    prepared, replies = completed.prepared, completed.replies
    conversation, last = prepared.conversation, replies[-1] if replies else Reply()
    calls = [call for round_ in completed.rounds for call in round_.calls]
    outcome = header(prepared)
    outcome = changed(
        outcome,
        model=(replies[0].fallback if replies else "") or outcome.model,
        status=completed.status,
        error=str(completed.status) if completed.status >= 300 else "" if completed.whole else "incomplete_reply",
        limits=completed.limits,
        response_id=str((replies[0] if replies else last).document.get("id") or ""),
        stop_reason=last.stop_reason,
        waiting_for=waiting_for(completed),
        tools_called=tuple(part.call.name for part in last.of_kind("call") if part.call),
        parameters=conversation.dialect.parameters(conversation) if conversation else Parameters(),
        messages=len(conversation.messages) if conversation else 0,
        expands=len(calls),
        expands_missing=sum(bool(call.marker) and not call.found for call in calls),
        expands_malformed=sum(not call.marker for call in calls),
        reverts=sum(run.reverted for run in prepared.runs),
        uncompressed_reason=reasons.uncompressed(prepared),
        cg_latency_ms=completed.cg_latency_ms,
        upstream_ms=completed.upstream_ms,
        ttfb_ms=completed.ttfb_ms,
        components=prepared.runs,
        model_calls=prepared.model_calls,
    )
    outcome = _billed(prices, outcome, completed, earlier)
    return _with_thread(outcome, prepared.shaped, side=prepared.identity.side) if prepared.shaped else outcome


def rates_of(prices: Prices, prepared: Prepared, reply: Reply, more_tokens: float = 0) -> Rates | None:
    own = Pass(reply.fallback, (reply.usage or Usage()) + Usage(round(more_tokens)))
    return prices.pass_rates(own, reply, _model(prepared, reply), at=prepared.sent_at, asked=asked_tariff(prepared))


def _billed(prices: Prices, outcome: Outcome, completed: Completed, earlier: EarlierUsage) -> Outcome:
    """The cost, with no saving claimed."""
    prepared = completed.prepared
    replies = [with_estimate(reply, prepared, earlier.previous) for reply in completed.replies]
    outcome = changed(outcome, usage=sum((reply.total for reply in replies), Usage()))
    if not (billed := [reply for reply in replies if reply.usage]):
        rates = rates_of(prices, prepared, Reply()) if completed.status >= 400 and completed.whole else None
        return changed(outcome, money=Money(rates=rates, cost_usd=0.0, baseline_cost_usd=0.0) if rates else None)
    asked = asked_tariff(prepared)
    charges = [prices.charge(each, _model(prepared, each), at=prepared.sent_at, asked=asked) for each in billed]
    if not charges[0]:
        return changed(outcome, token_accounting="partial")
    charge = sum(filter(None, charges[1:]), charges[0])
    known = charge.complete and all(charges) and len(billed) == len(replies)
    if known and any(reply.unreported is not None for reply in replies):
        return changed(outcome, money=Money.of(charge), token_accounting="estimated")
    whole = known and completed.whole
    return changed(outcome, money=Money.of(charge), token_accounting="complete" if whole else "partial")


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
    ttl: CacheTtl = "none" if not lifetime else "ephemeral_1h" if lifetime >= HOUR else "ephemeral_5m"
    return changed(
        outcome,
        user_prompt=not (results or side or outcome.thread) and any(message.role == "user" for message in new),
        tool_results=results,
        tool_errors=sum(message.failures for message in new),
        cache_aware=entry.record.lifetime > 0,
        cache_ttl=ttl,
        lengthened=lifetime > conversation.cache_lifetime.seconds,
        gap_ms=max(0, round((entry.sent_at - entry.parent.sent_at) * 1000)) if entry.parent else None,
    )
