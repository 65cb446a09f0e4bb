"""Decides whether an answered request is held, and on what schedule."""

import hashlib
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from proxy.accounting.completed import Completed
from proxy.accounting.reported import header, rates_of
from proxy.accounting.waiting import waiting_for
from proxy.cachemodel.lifetimes import FIVE_MINUTES, HOUR
from proxy.cachemodel.policies import POLICIES
from proxy.cachemodel.policies.base import IdleThread, idle_seconds
from proxy.keepalive.holds import MAX_BODY, Hold, SealedCall, UpstreamCall
from proxy.keepalive.pings import output_limit
from proxy.keepalive.state import HoldState, PingReason
from proxy.ledger.sealing import row_id
from proxy.pipeline.identity import is_one_shot
from proxy.pipeline.request import Request, Shaped
from proxy.pricing import Prices
from proxy.routes.registry import KEY_HEADERS
from proxy.usage import Usage

_LONGEST_MANUAL_HOLD = 59 * 60


def idle_thread(completed: Completed, shaped: Shaped, prices: Prices, began_at: float) -> IdleThread | None:
    """None if the request failed, and so left nothing that is known to be cached."""
    prepared = completed.prepared
    if completed.failed or not completed.replies or not (usage := completed.replies[-1].usage):
        return None
    caller = prepared.request.caller
    return IdleThread(
        config=caller.session_caches.get(prepared.identity.session, caller.config.cache),
        gaps=caller.idle_gaps,
        rates=rates_of(prices, prepared, completed.replies[-1]),
        main=not shaped.entry.record.thread,
        one_shot=is_one_shot(prepared.request.headers),
        age=shaped.metadata.sent_at - began_at,
        lifetime=_granted_lifetime(shaped, usage),
        prefix=usage.cache_read + usage.cache_write,
        waiting_for=waiting_for(completed),
        stop_reason=completed.replies[-1].stop_reason,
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
        self, completed: Completed, shaped: Shaped, thread: IdleThread, state: HoldState, query: bytes
    ) -> Hold | PingReason:
        prepared, config = completed.prepared, thread.config
        request, usage = prepared.request, completed.replies[-1].usage or Usage()
        automatic = config.keepalive and (
            config.keepalive_subscription or not request.route.is_subscription(request.forwarded)
        )
        manual = request.headers.get("x-context-guru-ping", "").lower() in ("1", "true", "yes", "on")
        left_alone = request.left_alone or shaped.entry.record.settings.arm == "control" or prepared.identity.side
        if not (automatic or manual) or left_alone:
            return "not opted in"
        # A ping would pay for the compaction again, or warm the model that did not answer.
        rerouted = completed.replies[-1].compacted or completed.replies[-1].fallback
        if rerouted or (limit := output_limit(request, shaped.conversation, self.more_models)) is None:
            return "unsupported"
        planned = POLICIES[config.policy].pings(thread) if automatic else 0
        if not thread.prefix or not (planned or manual):
            return "below limits"
        if len(completed.body) > MAX_BODY:
            return "too large"
        expected = Usage(fresh_input=usage.fresh_input, cache_read=thread.prefix, output_tokens=limit)
        if thread.rates and thread.rates.cost(expected) > config.keepalive_max_usd_per_ping:
            return "over budget"
        suspects = _suspects(request, shaped.conversation.asked_model)
        if any(map(self.is_suspended, suspects)):
            return "unavailable"
        idle = idle_seconds(config, thread.lifetime)
        seconds = max(planned and (planned + 1) * idle, manual and min(thread.lifetime, _LONGEST_MANUAL_HOLD))
        headers = {
            name: value
            for name, value in {**request.forwarded, **prepared.headers}.items()
            if name != "content-encoding"
        }
        return Hold(
            state=state,
            call=SealedCall(UpstreamCall(request.route.name, request.url, query, headers, completed.body)),
            dialect=request.dialect,
            asked_model=shaped.conversation.asked_model,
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
    credential = hashlib.sha256(ascii([request.forwarded.get(name) for name in KEY_HEADERS]).encode()).hexdigest()
    return (credential, request.url), (credential, request.url, model), (request.caller.tenant, request.url, model)
