"""A ping on the wire: which requests can be repeated cheaply, how, and what came of it."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from proxy.cachemodel.lifetimes import write_rate
from proxy.dialects.base import Dialect
from proxy.dialects.conversation import Conversation
from proxy.dialects.spans import Unparsable, loads
from proxy.keepalive.holds import Hold, UpstreamCall
from proxy.keepalive.state import Pinged
from proxy.outcome import Money, Outcome
from proxy.pipeline.request import Request
from proxy.usage import Usage

TIMEOUT_SECONDS = 60
_CLAUDE_NAMES = ("claude", "opus", "sonnet", "haiku", "fable")


def output_limit(request: Request, conversation: Conversation, more_models: Collection[str]) -> int | None:
    """The fewest output tokens that a ping may ask for. None if it cannot be sent."""
    if request.dialect.takes_cache_marks and not _is_claude(request, conversation.model, more_models):
        return None
    limit = request.dialect.ping_output_limit(conversation) if request.route.takes_pings(request.headers) else None
    return None if limit is None else max(limit, request.route.least_output)


def _is_claude(request: Request, model: str, more_models: Collection[str]) -> bool:
    """A gateway may serve any model in this dialect, and bill the whole prompt for each ping."""
    direct = urlsplit(request.url).hostname == urlsplit(request.route.upstream).hostname
    return direct or model in more_models or any(name in model.lower() for name in _CLAUDE_NAMES)


@dataclass(frozen=True)
class PingAnswer:
    status: int
    content: bytes = b""
    may_be_billed: bool = False
    """It was sent, and no reply came."""

    def usage(self, dialect: Dialect) -> Usage | None:
        try:
            return dialect.read_reply(loads(self.content)).usage if self.status < 300 else None
        except (Unparsable, AttributeError, LookupError, TypeError, ValueError):
            return None


def is_a_miss(usage: Usage) -> bool:
    return usage.cache_read <= usage.cache_write


@dataclass(eq=False)
class Ping:
    hold: Hold
    call: UpstreamCall = field(repr=False)
    at: float
    after: float
    """When its thread was last sent, as far as this worker knows."""
    manual: bool = False
    superseded: bool = False
    kept_tokens: int = 0

    def outcome(self, answer: PingAnswer, billed: Usage, *, reported: bool) -> Outcome:
        hold, money = self.hold, None
        read = reported and not is_a_miss(billed)
        if rates := hold.rates:
            money = Money(rates=rates, cost_usd=rates.cost(billed), baseline_cost_usd=0.0)
        return replace(
            hold.template,
            ts=round(self.at * 1000),
            kind="manual_ping" if self.manual else "ping",
            status=answer.status,
            gap_ms=round((self.at - self.after) * 1000),
            usage=billed,
            money=money,
            token_accounting="complete" if reported and money else "partial" if billed.prompt else "missing",
            cache_miss_reason="hit" if read else "unknown",
        )

    def receipt(self, outcome: Outcome) -> Pinged:
        money, usage = outcome.money, outcome.usage
        rate = write_rate(money.rates, self.hold.lifetime) if money else 0.0
        avoidable = 0.0 if is_a_miss(usage) else usage.cache_read * rate
        return Pinged(
            cache_read=usage.cache_read,
            cache_write=usage.cache_write,
            ping_usd=money.cost_usd if money else None,
            rewrite_usd=self.kept_tokens * rate if money else None,
            saved_usd=max(0.0, avoidable - money.cost_usd) if money else None,
            warm_until_ms=round(self.hold.state.warm_until * 1000),
        )
