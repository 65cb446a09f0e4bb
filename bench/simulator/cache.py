"""The provider's prompt cache: Anthropic's breakpoints, and OpenAI's automatic prefixes."""

from collections.abc import Iterator
from itertools import accumulate

from bench.simulator.prompt import Block, Prompt
from bench.simulator.ratecard import card
from proxy.usage import Usage

MINUTES_5, HOUR = 300, 3600
LOOKBACK = 20
RUNS = ("tool_use", "tool_result")
UNPAID_LIFETIME, PAID_LIFETIME, HOURS_12 = 600, 1800, 12 * HOUR


def lookback(blocks: list[Block], mark: int) -> Iterator[int]:
    """The blocks that a read from `mark` checks, nearest first. A run of calls, or of results, is one position."""
    positions = 1
    for index in range(mark, -1, -1):
        if index < mark and not (blocks[index].kind == blocks[index + 1].kind and blocks[index].kind in RUNS):
            positions += 1
        if positions > LOOKBACK:
            return
        yield index


class PromptCache:
    def __init__(self, *, token_scale: float = 1.0, automatic_lifetime: float | None = None) -> None:
        self.token_scale = token_scale
        """How many of the provider's tokens make one o200k token."""
        self.automatic_lifetime = automatic_lifetime
        """Seconds, in place of the lifetime that OpenAI gives the model."""
        self._entries: dict[int, tuple[float, float]] = {}
        """When each cached prefix expires, and the lifetime that a read gives it again."""
        self._next_purge = 0.0

    def at_breakpoints(self, prompt: Prompt, workspace: str, now: float) -> Usage:
        blocks, prefixes, sizes = prompt.blocks, prompt.prefixes(workspace), self._sizes(prompt)
        self._purge(now)
        marks = [index for index, block in enumerate(blocks) if block.ttl]
        last_hour = max((mark for mark in marks if blocks[mark].ttl == HOUR), default=-1)

        def is_readable(index: int) -> bool:
            """What was cached for five minutes is written again when it is asked for an hour."""
            return self._holds(prefixes[index], now) and (
                index > last_hour or self._entries[prefixes[index]][1] == HOUR
            )

        hits = {next(filter(is_readable, lookback(blocks, mark)), -1) for mark in marks} - {-1}
        for hit in hits:
            self._keep(prefixes[hit], now, self._entries[prefixes[hit]][1])
        cached = read = sizes[max(hits)] if hits else 0
        for_an_hour = 0
        for mark in marks:
            if sizes[mark] < card(prompt.model).min_cached or mark in hits:
                continue
            self._keep(prefixes[mark], now, blocks[mark].ttl)
            if blocks[mark].ttl == HOUR:
                for_an_hour = max(0, sizes[mark] - read)
            cached = max(cached, sizes[mark])
        return Usage(sizes[-1] - cached, read, cached - read, for_an_hour)

    def automatic(self, prompt: Prompt, workspace: str, now: float) -> Usage:
        rates, prefixes, sizes = card(prompt.model), prompt.prefixes(workspace), self._sizes(prompt)
        self._purge(now)
        if sizes[-1] < rates.min_cached:
            return Usage(sizes[-1])
        read = next((sizes[i] for i in reversed(range(len(sizes))) if self._holds(prefixes[i], now)), 0)
        read = read if read >= rates.min_cached else 0
        paid, new = rates.write_factor > 1, sizes[-1] - read
        extended = paid and (prompt.options.get("prompt_cache_options") or {}).get("ttl") == "12h"
        lifetime = self.automatic_lifetime or (HOURS_12 if extended else PAID_LIFETIME if paid else UNPAID_LIFETIME)
        self._entries.update(dict.fromkeys(prefixes, (now + lifetime, lifetime)))
        return Usage(0, read, new, new if extended else 0) if paid else Usage(new, read)

    def scaled(self, tokens: int) -> int:
        return round(tokens * self.token_scale)

    def _sizes(self, prompt: Prompt) -> list[int]:
        scale = self.token_scale
        return [round(size * scale) for size in accumulate([block.tokens for block in prompt.blocks])]

    def _holds(self, prefix: int, now: float) -> bool:
        return prefix in self._entries and now <= self._entries[prefix][0]

    def _keep(self, prefix: int, now: float, lifetime: float) -> None:
        self._entries[prefix] = (now + lifetime, lifetime)

    def _purge(self, now: float) -> None:
        if now >= self._next_purge:
            self._entries = {prefix: entry for prefix, entry in self._entries.items() if entry[0] >= now}
            self._next_purge = now + HOUR
