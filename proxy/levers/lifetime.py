from proxy.cachemodel.lifetimes import FIVE_MINUTES, HOUR, offers_an_hour, write_rate
from proxy.cachemodel.policies import POLICIES
from proxy.cachemodel.policies.base import Arrival
from proxy.dialects.anthropic import marks
from proxy.dialects.conversation import Conversation
from proxy.ledger.entry import Entry
from proxy.levers.base import Decision, Effect, Gain, Lever, Offer, Outgoing, Receipt, Situation
from proxy.tokens import CHARACTERS_PER_TOKEN


class Lifetime(Lever):
    """Ask for an hour where the client asked for five minutes: on `all` marks, or on those of the `head` alone."""

    name = "lifetime"
    # After every other change to the marks, since a 1-hour mark may not follow a shorter one.
    order = 90
    built_in = True
    line = "keepalive_saved_usd"

    def decide(self, situation: Situation) -> Decision | None:
        conversation, config = situation.conversation, situation.cache
        if not (config.in_use and conversation.dialect.takes_cache_marks) or situation.side or situation.detached:
            return None
        if conversation.cache_lifetime.seconds != FIVE_MINUTES:
            return None
        if not (conversation.model_is_known and offers_an_hour(conversation.model)):
            return None
        arrival = Arrival(
            config=config,
            gaps=situation.idle_gaps,
            rates=situation.read_rates(),
            main=situation.main,
            one_shot=situation.one_shot,
            asked=FIVE_MINUTES,
            warm=_warm_lifetime(situation),
        )
        if POLICIES[config.policy].lifetime(arrival) >= HOUR:
            return "all"
        smallest = config.head_ttl_min_tokens * CHARACTERS_PER_TOKEN
        return "head" if config.head_ttl_1h and len(conversation.body) >= smallest else None

    @classmethod
    def offer(cls, decision: Decision, conversation: Conversation) -> Offer:
        return Offer(lifetime=HOUR if decision == "all" else 0, longest_lifetime=HOUR)

    @classmethod
    def apply(cls, decision: Decision, outgoing: Outgoing) -> Effect | None:
        marks.lengthen(outgoing.draft, messages=decision == "all")
        return Effect()

    @classmethod
    def saved(cls, receipt: Receipt) -> Gain:
        """The miss that a longer lifetime or a ping avoided, less the premium of that lifetime.

        The baseline takes the client's cache to have held whatever ours did, at the same price. This puts that right.
        """
        usage, rates, usd = receipt.usage, receipt.rates, 0.0
        if kept := _kept_tokens(receipt):
            write = write_rate(rates, receipt.conversation.cache_lifetime.seconds)
            usd = max(0.0, kept + receipt.rewritten + receipt.more_read) * (write - rates.cache_read)
        if (extent := _extent(receipt.entry)) and usage.cache_write_1h:
            theirs = receipt.more_unread - receipt.rewritten if extent == "all" else 0
            usd -= max(0.0, usage.cache_write_1h + theirs) * (rates.cache_write_1h - rates.cache_write)
        return Gain(usd=usd)


def _extent(entry: Entry) -> str:
    return str(entry.record.decisions.get(Lifetime.name, ""))


def _warm_lifetime(situation: Situation) -> int:
    """The lifetime under which the thread's prefix is still cached, or 0."""
    if not (previous := situation.previous):
        return 0
    lifetime = HOUR if _extent(previous) == "all" else FIVE_MINUTES
    if situation.sent_at > previous.sent_at + lifetime:
        row = situation.read_row(previous)
        return lifetime if row and situation.sent_at <= row.kept_until else 0
    return lifetime


def _kept_tokens(receipt: Receipt) -> int:
    """Tokens that were read only because we had kept them."""
    usage, now, parent, paused = receipt.usage, receipt.entry.sent_at, receipt.entry.parent, receipt.paused
    asked = receipt.conversation.cache_lifetime.seconds
    if not (parent and paused and asked) or now - paused.sent_at <= asked:
        return 0
    lengthened = _extent(parent) if now - paused.sent_at <= HOUR else ""
    # A small read may be a system prompt that another session kept warm.
    if lengthened != "head" and not (receipt.hit or receipt.rewritten or usage.cache_read > usage.cache_write):
        return 0
    if lengthened:
        return usage.cache_read
    return min(usage.cache_read, paused.kept_tokens) if now <= paused.kept_until else 0
