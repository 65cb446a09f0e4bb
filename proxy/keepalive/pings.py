"""A ping on the wire: which requests can be repeated cheaply, how, and what came of it."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from proxy.cachemodel.lifetimes import FIVE_MINUTES, write_rate
from proxy.dialects.base import Dialect
from proxy.dialects.conversation import Conversation
from proxy.dialects.spans import Unparsable, loads, with_member
from proxy.keepalive.holds import Hold, UpstreamCall
from proxy.keepalive.state import Pinged
from proxy.outcome import Money, Outcome
from proxy.pipeline.request import Request, Shaped
from proxy.usage import Usage

TIMEOUT_SECONDS = 60
_CLAUDE_NAMES = ("claude", "opus", "sonnet", "haiku", "fable")
_FEWEST_RESPONSE_TOKENS = 16


def output_limit(request: Request, shaped: Shaped, more_models: Collection[str]) -> int | None:
    """The fewest output tokens that a ping may ask for, with no other setting changed. None if it cannot be sent."""
    conversation = shaped.conversation
    if request.dialect.name == "anthropic":
        return _anthropic_limit(conversation) if _is_claude(request.url, conversation.model, more_models) else None
    # A ping would become a turn of a stored conversation, and the ChatGPT backend takes no output limit.
    stored = conversation.continues or conversation.value("background") or "chatgpt-account-id" in request.headers
    promised = not shaped.cache_lifetime.explicit and shaped.cache_lifetime.seconds > FIVE_MINUTES
    return _FEWEST_RESPONSE_TOKENS if request.dialect.name == "responses" and promised and not stored else None


def _is_claude(url: str, model: str, more_models: Collection[str]) -> bool:
    """A gateway may serve any model in this dialect, and bill the whole prompt for each ping."""
    direct = urlsplit(url).hostname == "api.anthropic.com"
    return direct or model in more_models or any(name in model.lower() for name in _CLAUDE_NAMES)


def _anthropic_limit(conversation: Conversation) -> int | None:
    # Its budget must stay below max_tokens, and changing it would invalidate the cache.
    if conversation.block("thinking").get("type") == "enabled":
        return None
    # Such a token redeems one particular request.
    if conversation.value("fallback_credit_token") or conversation.block("resumption").get("token"):
        return None
    forced = conversation.dialect.tool_choice(conversation) in ("any", "tool")
    return 1 if forced or conversation.block("output_config").get("format") else 0


def ping_body(dialect: Dialect, body: bytes, limit: int) -> bytes:
    if dialect.name == "anthropic":
        return with_member(with_member(body, "max_tokens", b"%d" % limit), "stream", b"false")
    body = with_member(with_member(body, "max_output_tokens", b"%d" % limit), "stream", b"false")
    return with_member(body, "stream_options", None)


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
