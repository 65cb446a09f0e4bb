"""Decides whether an answered request is held, and on what schedule."""

import hashlib
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from proxy.accounting.accountant import Accountant, Report, header
from proxy.accounting.credit import waiting_for
from proxy.cachemodel.lifetimes import FIVE_MINUTES, HOUR
from proxy.cachemodel.policies import POLICIES
from proxy.cachemodel.policies.base import IdleThread, idle_seconds
from proxy.keepalive.holds import MAX_MANUAL_BODY, Hold, SealedCall, UpstreamCall
from proxy.keepalive.pings import output_limit
from proxy.keepalive.state import HoldState, PingReason
from proxy.ledger.sealing import row_id
from proxy.pipeline.identity import is_subscription
from proxy.pipeline.lifetimes import is_left_alone
from proxy.pipeline.request import Request, Shaped
from proxy.usage import Usage

_LONGEST_MANUAL_HOLD = 59 * 60
_CREDENTIALS = ("authorization", "x-api-key")


def idle_thread(report: Report, shaped: Shaped, accountant: Accountant) -> IdleThread | None:
    """None if the request failed, and so left nothing that is known to be cached."""
    exchange, prepared = report.exchange, report.exchange.prepared
    if report.status >= 300 or not report.whole or not exchange.replies or not (usage := exchange.replies[-1].usage):
        return None
    caller = prepared.request.caller
    return IdleThread(
        config=caller.session_caches.get(prepared.identity.session, caller.config.cache),
        gaps=caller.idle_gaps,
        rates=accountant.rates(prepared, exchange.replies[-1]),
        main=not shaped.entry.record.thread,
        lifetime=_granted_lifetime(shaped, usage),
        prefix=usage.cache_read + usage.cache_write,
        waiting_for=waiting_for(exchange, failed=False),
        stop_reason=exchange.replies[-1].stop_reason,
    )


def _granted_lifetime(shaped: Shaped, usage: Usage) -> int:
    """An hour counts only if the provider billed it: a gateway may drop the mark's `ttl`."""
    if not shaped.cache_lifetime.explicit:
        return shaped.cache_lifetime.seconds
    return HOUR if shaped.cache_lifetime.seconds >= HOUR and usage.cache_write_1h == usage.cache_write else FIVE_MINUTES


@dataclass(frozen=True, kw_only=True)
class Admission:
    more_models: Collection[str]
    is_suspended: Callable[[tuple[str, ...]], bool]

    def hold(
        self, report: Report, shaped: Shaped, thread: IdleThread, state: HoldState, query: bytes
    ) -> Hold | PingReason:
        exchange, prepared, config = report.exchange, report.exchange.prepared, thread.config
        request, usage = prepared.request, exchange.replies[-1].usage or Usage()
        automatic = config.keepalive and (config.keepalive_subscription or not is_subscription(request.forwarded))
        manual = request.headers.get("x-context-guru-ping", "").lower() in ("1", "true", "yes", "on")
        if not (automatic or manual) or is_left_alone(prepared, shaped.entry.record):
            return "not opted in"
        # A ping would pay for the compaction again, or warm the model that did not answer.
        rerouted = exchange.replies[-1].compacted or exchange.replies[-1].fallback
        if rerouted or (limit := output_limit(request, shaped, self.more_models)) is None:
            return "unsupported"
        planned = POLICIES[config.policy].schedule(thread).pings if automatic else 0
        if not thread.prefix or not (planned or manual):
            return "below limits"
        if len(exchange.body) > (config.keepalive_max_body_bytes if planned else MAX_MANUAL_BODY):
            return "too large"
        expected = Usage(fresh_input=usage.fresh_input, cache_read=thread.prefix, output_tokens=limit)
        if thread.rates and thread.rates.cost(expected) > config.keepalive_max_usd_per_ping:
            return "over budget"
        suspects = _suspects(request, shaped.conversation.model)
        if any(map(self.is_suspended, suspects)):
            return "unavailable"
        idle = idle_seconds(config, thread.lifetime)
        seconds = max(planned and (planned + 1) * idle, manual and min(thread.lifetime, _LONGEST_MANUAL_HOLD))
        headers = {name: value for name, value in request.forwarded.items() if name != "content-encoding"}
        return Hold(
            state=state,
            call=SealedCall(UpstreamCall(request.url, query, headers, exchange.body)),
            dialect=request.dialect,
            output_limit=limit,
            row_id=row_id(shaped.entry.secret),
            template=replace(
                header(prepared),
                waiting_for=thread.waiting_for,
                cache_aware=True,
                cache_ttl="ephemeral_1h" if thread.lifetime >= HOUR else "ephemeral_5m",
                capture_content=False,
            ),
            rates=thread.rates,
            expected=expected,
            lifetime=thread.lifetime,
            idle=idle,
            planned=planned,
            release_at=state.sent_at + seconds,
            suspects=suspects,
            may_ping=request.caller.may_ping,
            last_sent=state.sent_at,
        )


def _suspects(request: Request, model: str) -> tuple[tuple[str, ...], ...]:
    credential = hashlib.sha256(ascii([request.forwarded.get(name) for name in _CREDENTIALS]).encode()).hexdigest()
    return (credential, request.url), (credential, request.url, model), (request.caller.tenant, request.url, model)
