"""What the client's own request would have cost.

The shadow cache holds the client's version of whatever the real cache held. So where the provider read our prefix, it
would have read the client's, and where it missed, it would have missed too. The exception is a miss that we caused.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from msgspec import structs

from proxy.accounting.differences import OUR_COSTS, Sizes
from proxy.cachemodel.misses import is_hit
from proxy.ledger.store import LedgerRow
from proxy.levers.base import PREAMBLE, Gain, Receipt
from proxy.levers.registry import levers
from proxy.outcome import Money
from proxy.pipeline.request import Shaped
from proxy.savings import LINES
from proxy.usage import Rates, Usage


@dataclass(frozen=True)
class CacheCoverage:
    """How far the cache reached."""

    messages: int
    """Those before this index were read, or would have been but for us. `PREAMBLE` if nothing was."""
    hit: bool
    """All of the thread's previous request was really read."""
    rewritten: float = 0.0
    """Billed tokens that were not read because we changed history."""


def coverage_of(shaped: Shaped, sizes: Sizes, usage: Usage, before: Usage | None) -> CacheCoverage:
    ratio = usage.prompt / max(1, sizes.total)
    unread, messages = usage.prompt - usage.cache_read, len(sizes.sent)
    # Counted from the end, so that the error grows only with the part that was not read.
    counted = 0.0
    while messages and counted + sizes.sent[messages - 1] * ratio / 2 < unread:
        messages -= 1
        counted += sizes.sent[messages] * ratio
    messages = messages if usage.cache_read else PREAMBLE
    if not (previous := shaped.entry.parent):
        return CacheCoverage(messages, hit=is_hit(usage, None))
    known, record = previous.record.length, shaped.entry.record
    if record.revised_from is not None and messages < known and _was_warm(shaped, usage):
        return CacheCoverage(known, hit=False, rewritten=max(0.0, unread - ratio * sum(sizes.sent[known:])))
    expected = before.prompt if before else ratio * (sizes.preamble + sum(sizes.sent[:known]))
    hit = is_hit(usage, expected) or messages >= known
    return CacheCoverage(max(messages, known) if hit else messages, hit)


def coverage_by_usage(shaped: Shaped, usage: Usage, before: Usage | None) -> CacheCoverage:
    """With no count of our own. It says nothing of single messages, and errs towards a rewrite of ours."""
    previous = shaped.entry.parent
    expected = before.prompt if before else None
    if previous and shaped.entry.record.revised_from is not None and _was_warm(shaped, usage):
        unread = min(expected or usage.prompt, usage.prompt) - usage.cache_read
        return CacheCoverage(PREAMBLE, hit=False, rewritten=max(0, unread))
    return CacheCoverage(PREAMBLE, hit=is_hit(usage, expected))


def _was_warm(shaped: Shaped, usage: Usage) -> bool:
    """When in doubt it was, and the rewrite is charged to us."""
    entry, previous = shaped.entry, shaped.entry.parent
    assert previous
    before, now = (
        (record.model, record.preamble.tools, record.preamble.system) for record in (previous.record, entry.record)
    )
    cache_lifetime = shaped.cache_lifetime
    # Past the promised lifetime, an automatic cache that still held the thread would have read its unchanged start.
    lasts = cache_lifetime.longest if cache_lifetime.explicit or usage.cache_read else cache_lifetime.seconds
    return before == now and entry.sent_at - previous.sent_at <= lasts


def unread_rate(usage: Usage, rates: Rates) -> float:
    return rates.write_cost(usage) / usage.cache_write if usage.cache_write else rates.input


def price_differences(
    sizes: Sizes, coverage: CacheCoverage, *, scale: float, read: float, unread: float
) -> dict[str, float]:
    """Dollars saved, by line: what was left out, at the rate at which it would have been billed."""
    lines: defaultdict[str, float] = defaultdict(float)
    for difference in sizes.differences:
        lines[difference.line] += difference.tokens * scale * (read if difference.at < coverage.messages else unread)
    return dict(lines)


@dataclass(frozen=True, kw_only=True)
class Bill:
    """What the provider reported for one request."""

    billed: Money
    """All rounds and passes, with no saving claimed."""
    first: Usage
    """The first round, which is the request that the client would have sent."""
    tariff: Mapping[str, str]
    visible_output: int
    rounds_cost: float
    """Without the provider's other passes, which the client would have paid for as well."""
    baseline_rates: Rates
    """Those of the client's larger prompt, which may be past a long-context threshold."""
    scale: float = 1.0
    """The provider's tokens for each of ours."""
    room: float = 0.0
    """How many more tokens the prompt could have had before the client would have compacted it."""
    repeated: bool = False
    paused: LedgerRow | None = None

    @property
    def rates(self) -> Rates:
        return self.billed.rates


class Settled(NamedTuple):
    money: Money
    shares: dict[str, float]
    """Each component's part of the saving."""
    facts: dict[str, Any]
    """What levers add to the outcome."""


def settle(shaped: Shaped, sizes: Sizes, coverage: CacheCoverage, bill: Bill, charges: Mapping[str, float]) -> Settled:
    """`charges` are taken off the lines that they name."""
    rates, alone = bill.baseline_rates, replace(bill.first, output_tokens=bill.visible_output)
    uncached = any(effect.starts_caching for effect in shaped.effects.values())
    unread = rates.input if uncached else unread_rate(alone, rates)
    read = unread if uncached else rates.cache_read
    lines = price_differences(sizes, coverage, scale=bill.scale, read=read, unread=unread)
    costs = {line: -lines.pop(line, 0.0) for line in OUR_COSTS}
    costs["recovery_usd"] += bill.rounds_cost - bill.rates.cost(alone)
    costs["rewrite_usd"] = 0.0 if uncached else coverage.rewritten * (unread - rates.cache_read)

    removed, gross = sizes.removed(*lines) * bill.scale, sum(lines.values())
    threshold = rates.cost(alone) - bill.rates.cost(alone)
    if gross > 0 or (gross < 0 and removed < 0 and threshold < 0):
        claimable = min(1.0, bill.room / removed) if removed > 0 else 1.0
        lines = {name: usd * claimable * (1 + threshold / gross) for name, usd in lines.items()}
    else:
        costs["expand_tool_usd"] -= threshold
    facts: dict[str, Any] = {}
    for line, gain in _gains(shaped, sizes, coverage, bill):
        facts |= gain.facts
        lines |= {line: lines.get(line, 0.0) + gain.usd} if gain.usd else {}
    lines |= {name: lines.get(name, 0.0) - usd for name, usd in charges.items()}
    outside: dict[str, Any] = {name: lines.pop(name) for name in LINES if name in lines} | costs
    money = replace(
        bill.billed,
        baseline_cost_usd=bill.billed.cost_usd + sum(lines.values()) - sum(costs.values()),
        declaration_rate=bill.scale * (read if coverage.messages > PREAMBLE else unread),
        **outside,
    )
    return Settled(money, lines, facts)


def _gains(shaped: Shaped, sizes: Sizes, coverage: CacheCoverage, bill: Bill) -> Iterator[tuple[str, Gain]]:
    # The client's own prompt is larger than ours by what was removed from it.
    read = bill.scale * sum(each.tokens for each in sizes.differences if each.at < coverage.messages)
    receipt = Receipt(
        conversation=shaped.conversation,
        entry=shaped.entry,
        effect=None,
        usage=bill.first,
        tariff=bill.tariff,
        rates=bill.baseline_rates,
        scale=bill.scale,
        repeated=bill.repeated,
        hit=coverage.hit,
        rewritten=coverage.rewritten,
        more_read=min(read, bill.room),
        more_unread=min(bill.scale * sizes.removed_in_all - read, bill.room),
        paused=bill.paused,
    )
    for name, lever in levers().items():
        effect = shaped.effects.get(name)
        yield lever.line or name, lever.saved(structs.replace(receipt, effect=effect) if effect else receipt)
