"""When agents compact a thread, what that costs, and how long the thread would have been without us.

Our edits put a compaction off, and a smaller window brings it forward. Either way the agent's own thread, the
baseline, is then out of step with ours. It gains what ours gains, and is compacted at the agent's own limit.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from proxy.usage import Rates

WINDOW_HEADER = "x-context-guru-compact-window"
"""Tells the proxy which window the agent was started with."""
WINDOW_LINE = "compact_window_saved_usd"
SMALLEST_WINDOW, LARGEST_WINDOW = 100_000, 1_000_000
USUAL_WINDOW = 200_000
"""Claude Code then compacts at 167,000 tokens. Below about 160,000, agents are known to do worse."""
CLAUDE_CODE_WINDOW, _CLAUDE_CODE_RESERVE = 400_000, 33_000
"""Behind a custom base URL it uses no larger window, whatever the model has."""
CODEX_WINDOW, _CODEX_SHARE = 272_000, 0.9

SUMMARY_OUTPUT = 12_000
"""The tokens of a typical summary, with the thinking before it."""
RESTART = 22_000
"""The least that follows the tools and the system prompt after a compaction: the summary, and what is read again."""
EXTRA_REQUESTS, EXTRA_OUTPUT = 3, 150
"""The steps in which the agent finds its feet again, and the tokens that each of them writes."""
_OUTPUT, _WRITE, _CARRY = 5, 2, 0.1
"""Typical prices, as multiples of that of input. The last is for one request, with its share of the pauses."""
_NEAR = 0.95
"""An agent goes by its own estimate of the prompt, so it may compact a little short of its limit."""


def told_window(headers: Mapping[str, str]) -> int | None:
    """The window that `run` or `install` gave the agent."""
    told = headers.get(WINDOW_HEADER, "")
    return int(told) if re.fullmatch("[0-9]{6,7}", told) and SMALLEST_WINDOW <= int(told) <= LARGEST_WINDOW else None


def agents_limit(agent: str, window: int) -> int | None:
    """The size of prompt at which an agent compacts, where that is known."""
    if agent == "claude-cli":
        return min(window, CLAUDE_CODE_WINDOW) - _CLAUDE_CODE_RESERVE
    return round(min(window, CODEX_WINDOW) * _CODEX_SHARE) if agent.startswith("codex") else None


def best_window(*, prefix: float, growth: float) -> int | None:
    """For Claude Code threads that open with `prefix` tokens and gain `growth` a request. None if none would pay."""
    restart = prefix + RESTART
    each = _OUTPUT * SUMMARY_OUTPUT + (_WRITE + EXTRA_REQUESTS * _CARRY) * restart
    # A longer run between compactions shares their cost among more requests, and makes each of those larger.
    run = math.sqrt(2 * each * growth / _CARRY)
    window = max(USUAL_WINDOW, int(round(restart + run + _CLAUDE_CODE_RESERVE, -4)))
    return window if window < _NEAR * CLAUDE_CODE_WINDOW - _CLAUDE_CODE_RESERVE else None


@dataclass(frozen=True, kw_only=True)
class BaselineThread:
    """It changes only when one of the two threads is compacted. This is a stored format."""

    carried: int = 0
    """Its tokens beyond those that the client now sends. Negative if it was compacted more lately than ours."""
    causes: Mapping[str, float] = field(default_factory=dict)
    """The share of each line of saving, or step, in putting it out of step."""
    summary: int = SUMMARY_OUTPUT
    restart: int = RESTART
    """With `summary`, what its own compactions are taken to come to: as much as our last."""
    left_at: int = 0
    """Its size when ours alone was summarised, until ours goes on."""


@dataclass(frozen=True, kw_only=True)
class SentRequest:
    """One of our requests. Sizes are in the provider's tokens."""

    prompt: int
    output: int
    removed: float
    """What our edits took out of the prompt."""
    removed_by: Mapping[str, float]
    preamble: float
    previous: float
    before_previous: float
    """The prompts of the two requests before it."""
    limit: int
    """Where the agent compacts when it is left to itself."""
    earlier_limit: int | None
    earlier_line: str
    """Where it was told to compact instead, and the line that this earns for."""
    first: bool
    """No earlier request had this history."""
    compacting: bool
    """It asks for a summary."""
    rates: Rates
    write_rate: float
    """What the baseline pays for a token that it cannot read from the cache."""


class Compared(NamedTuple):
    thread: BaselineThread
    """For the next request."""
    carried: int = 0
    """For this one."""
    usd: float = 0.0
    """What the baseline paid for compacting, less what we did."""
    extra: bool = False
    """The baseline would not have sent this request at all."""


def compare(thread: BaselineThread, sent: SentRequest) -> Compared:
    client = round(sent.prompt + sent.removed)
    if sent.first and client < thread.left_at:
        return _go_on_from_summary(thread, sent, client)
    restart = min(sent.preamble + thread.restart, sent.limit / 2)
    if thread.carried < 0 and client + thread.carried < restart / 2:
        # Ours was compacted in a way that does not show, by the provider for one. The two are even again.
        return Compared(BaselineThread(causes=thread.causes), usd=-_cost_of_compacting(thread, sent))
    if sent.first:
        return Compared(BaselineThread())
    if sent.compacting:
        return _summarise(thread, sent, client)
    beyond = sent.removed + thread.carried
    if sent.prompt < sent.limit <= min(sent.previous, sent.prompt) + beyond:
        after = replace(thread, carried=round(restart - client), causes=thread.causes or sent.removed_by)
        return Compared(after, thread.carried, _cost_of_compacting(thread, sent))
    return Compared(thread, thread.carried)


def _summarise(thread: BaselineThread, sent: SentRequest, client: int) -> Compared:
    """The request stands for the baseline's next step. Only its reply is more than that."""
    size, earlier = client + thread.carried, sent.earlier_limit
    # A thread that went on well past the window was not held to it.
    if earlier and sent.prompt >= _NEAR * earlier > _NEAR**2 * sent.before_previous:
        causes: Mapping[str, float] = {sent.earlier_line: 1.0}
    else:
        causes = thread.causes if thread.carried and sent.prompt >= _NEAR * sent.limit else {}
    if not causes or size >= _NEAR * sent.limit:
        # The user asked for it, or it was due in both threads.
        return Compared(replace(thread, carried=0, left_at=0), thread.carried)
    # Where the baseline went first, ours is charged no less than that one was.
    summary = max(sent.output, thread.summary if thread.carried < 0 else 0)
    after = replace(thread, causes=causes, summary=summary, left_at=size)
    return Compared(after, thread.carried, -summary * sent.rates.output)


def _go_on_from_summary(thread: BaselineThread, sent: SentRequest, client: int) -> Compared:
    restart = max(RESTART, round(client - sent.preamble))
    read_again = sent.preamble + restart - client
    after = replace(thread, carried=round(thread.left_at - client - read_again), restart=restart, left_at=0)
    # Each extra request will be credited with what the baseline carries, so all of that is charged here.
    usd = read_again * sent.write_rate + _cost_of_extra_requests(thread.left_at, sent.rates)
    return Compared(after, after.carried, -usd, extra=True)


def _cost_of_compacting(thread: BaselineThread, sent: SentRequest) -> float:
    rates = sent.rates
    rewrite = sent.preamble * rates.cache_read + thread.restart * sent.write_rate
    return thread.summary * rates.output + rewrite + _cost_of_extra_requests(sent.preamble + thread.restart, rates)


def _cost_of_extra_requests(prompt: float, rates: Rates) -> float:
    return EXTRA_REQUESTS * (prompt * rates.cache_read + EXTRA_OUTPUT * rates.output)
