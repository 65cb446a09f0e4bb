"""The requests that a recording becomes under one configuration, as sizes and times for the cache model to bill."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import pairwise

from bench.history.editing import GrowingThread
from bench.history.recording import ReadMessage, RecordedRequest, Recording
from proxy.cachemodel.binding import binds_thinking
from proxy.cachemodel.compaction import EXTRA_OUTPUT, EXTRA_REQUESTS, RESTART, SUMMARY_OUTPUT, agents_limit
from proxy.cachemodel.lifetimes import FIVE_MINUTES, HOUR, CacheLifetime, automatic_lifetime
from proxy.cachemodel.policies import POLICIES
from proxy.cachemodel.policies.base import Arrival, IdleThread, idle_seconds
from proxy.cachemodel.simulation import SimulatedTurn
from proxy.components.base import Reducer, Reviser
from proxy.config import Config
from proxy.dialects.registry import DIALECTS
from proxy.pricing import Prices
from proxy.tokens import count_recurring
from proxy.usage import Rates

_UNPAID_LIFETIME = 600


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """What a recording is replayed in, whatever the configuration."""

    key: int
    recording: Recording
    prices: Prices
    model: str = ""
    """In place of the recorded ones, at today's prices."""
    client_lifetime: int = 0
    """In place of the one that the agent asked Anthropic for."""
    declined_pings: bool = False
    """The user has a Claude subscription, and does not want it pinged."""

    @property
    def bound(self) -> bool:
        models = {self.model} if self.model else {step.turn.model for step in self.recording.steps}
        return any(map(binds_thinking, models))

    def rates(self, step: RecordedRequest, prompt: int) -> Rates | None:
        turn = step.turn
        if self.model:
            return self.prices.rates(self.model, prompt_tokens=prompt)
        return self.prices.rates(
            turn.billed.fallback or turn.model, prompt_tokens=prompt, at=turn.at, **turn.billed.tariff
        )


@dataclass
class Traffic:
    turns: list[SimulatedTurn] = field(default_factory=list)
    """Those with a price, that were not paid for in another conversation."""
    recoveries: int = 0
    blind_edits: int = 0
    compactions: int = 0


def editors(config: Config, *, bound: bool) -> tuple[list[Reducer], list[Reviser]]:
    steps = () if bound and config.spares_bound_threads else config.steps
    reducers = [step for step in steps if isinstance(step, Reducer)]
    return reducers, [step for step in steps if isinstance(step, Reviser) and not bound]


class ReplayedAgent:
    """Goes through a recording's steps, and compacts when its window is full. A window of 0 is never full."""

    def __init__(self, scenario: Scenario, config: Config, *, window: int) -> None:
        self._scenario, self._config, self._recording = scenario, config, scenario.recording
        conversation = self._recording.conversation
        self._model = scenario.model or conversation.turns[-1].model
        self._limit = (window and agents_limit("claude-cli", window)) or math.inf
        self._reducers, self._revisers = editors(config, bound=scenario.bound)
        self._explicit = conversation.dialect == "anthropic"
        if self._explicit:
            self._promised = self._lifetime = scenario.client_lifetime or self._recording.lifetime or FIVE_MINUTES
        else:
            self._promised = automatic_lifetime(self._model).seconds
            self._lifetime = self._recording.lifetime or max(self._promised, _UNPAID_LIFETIME)
        self._pingable = conversation.dialect == "responses" and self._promised > FIVE_MINUTES
        self._pingable |= self._explicit and not scenario.declined_pings
        has_tools = conversation.tools or any(
            each.message.calls for step in self._recording.steps for each in step.reply
        )
        self._recovers = bool(has_tools) and any(step.loses for step in config.steps)
        definition = DIALECTS[conversation.dialect].expand_tool.decode()
        self._our_tool = self._scaled(count_recurring(definition)) if self._recovers else 0
        self._head = self._recording.head + self._our_tool
        self._traffic = Traffic()
        self._start_thread(dropped=0)

    def play(self) -> Traffic:
        previous: RecordedRequest | None = None
        prompt = 0
        for step in self._recording.steps:
            reusable = None if previous is None or self._same_model(previous, step) else 0
            shared = self._shared(previous, step)
            if previous and prompt >= self._limit and not step.turn.copied:
                self._compact(previous, step, reusable, shared)
                reusable, shared = None, 0
            elif (kept := self._add(step.added, previous, step)) is not None:
                reusable = kept if reusable is None else reusable
            prompt = self._answer(step, reusable, shared)
            previous = step
        for turn, following in pairwise(self._traffic.turns):
            turn.gap = following.at - turn.at
        return self._traffic

    def _start_thread(self, *, dropped: int) -> None:
        self._dropped = dropped
        """The tokens of the recorded prompt that compaction has taken out."""
        self._lengths: list[tuple[int, int]] = []
        """Each request's number of messages, and its size with no edit."""
        self._thread = GrowingThread(
            key=f"{self._scenario.key} {dropped}",
            head=self._recording.head,
            window=self._scenario.prices.window(self._model),
            redeemable=self._recovers,
            exempt_tools=self._config.exempt_tools,
        )

    def _add(self, added: list[ReadMessage], previous: RecordedRequest | None, step: RecordedRequest) -> int | None:
        """If that changed history, returns the tokens that can still be read from the cache."""
        if not (self._reducers or self._revisers):
            return None
        thread, unedited = self._thread, step.prompt - self._dropped + self._our_tool
        thread.append(added)
        self._lengths.append((len(thread.messages), unedited))
        rates = self._scenario.rates(step, unedited) if self._revisers else None
        lifetime, cold = self._cache_state(previous, step, rates) if rates and previous else (self._promised, False)
        start = thread.edit(
            self._reducers, self._revisers, rates=rates, cold=cold, lifetime=lifetime, marks_only=self._explicit
        )
        if not start:
            return None if start is None else self._head
        length, size = self._lengths[bisect_left(self._lengths, (start, 0))]
        later = sum(message.estimate for message in thread.messages[start:length])
        return size - self._scaled(later + sum(tokens for index, tokens in thread.removed.items() if index < start))

    def _cache_state(self, previous: RecordedRequest, step: RecordedRequest, rates: Rates) -> tuple[int, bool]:
        """What the planner is told: the lifetime, and whether the cache is surely cold.

        That follows the strategy as it starts out, before it has learnt anything. The bill follows what it learns.
        """
        config, conversation = self._config.cache, self._recording.conversation
        main, one_shot = not conversation.subagent, conversation.one_shot
        if not self._explicit:
            return self._promised, step.at - previous.at > automatic_lifetime(self._model).cold_after()
        policy = POLICIES[config.policy]
        lifetime = policy.lifetime(
            Arrival(config=config, rates=rates, main=main, one_shot=one_shot, asked=self._promised)
        )
        pause = step.at - previous.at - CacheLifetime(lifetime, lifetime, explicit=True).cold_after()
        if pause <= 0 or not self._pingable:
            return lifetime, pause > 0
        idle = IdleThread(
            config=config,
            rates=rates,
            main=main,
            one_shot=one_shot,
            age=previous.at - self._recording.steps[0].at,
            lifetime=lifetime,
            prefix=self._prompt(previous),
            waiting_for=previous.waiting_for,
        )
        return lifetime, pause > policy.pings(idle) * idle_seconds(config, lifetime)

    def _answer(self, step: RecordedRequest, reusable: int | None, shared: int) -> int:
        """Returns the size of the prompt that the reply answered."""
        prompt, thread = self._prompt(step), self._thread
        asked_back, blind = thread.recover(step.quoted)
        if asked_back:
            self._send(step, prompt, EXTRA_OUTPUT, reusable=reusable, shared=shared)
            self._dropped -= EXTRA_OUTPUT
            prompt, reusable, shared = self._prompt(step), None, 0
        self._send(step, prompt, step.output, reusable=reusable, shared=shared, waiting_for=step.waiting_for)
        if not step.turn.copied:
            self._traffic.recoveries += bool(asked_back)
            self._traffic.blind_edits += blind
        if self._reducers or self._revisers:
            thread.append(step.reply)
            thread.sent()
        return prompt

    def _compact(self, previous: RecordedRequest, step: RecordedRequest, reusable: int | None, shared: int) -> None:
        """The summary is paid for, files are read again, and the agent takes some steps to find its feet."""
        self._traffic.compactions += 1
        self._send(step, self._prompt(step), SUMMARY_OUTPUT, reusable=reusable, shared=shared)
        # The last reply and its results are kept.
        kept = self._scaled(sum(each.message.estimate for each in (*previous.reply, *step.added)))
        self._start_thread(dropped=step.prompt - self._recording.head - RESTART - kept)
        self._thread.append(previous.reply)
        self._thread.sent()
        self._add(step.added, None, step)
        for number in range(EXTRA_REQUESTS):
            self._send(step, self._prompt(step), EXTRA_OUTPUT, reusable=None if number else self._head)
            self._dropped -= EXTRA_OUTPUT

    def _send(
        self,
        step: RecordedRequest,
        prompt: int,
        output: int,
        *,
        reusable: int | None,
        shared: int = 0,
        waiting_for: str = "own_tool",
    ) -> None:
        if step.turn.copied or not (rates := self._scenario.rates(step, prompt)):
            return
        turn = SimulatedTurn(
            conversation=self._scenario.key,
            at=step.at,
            gap=None,
            rates=rates,
            prefix=prompt,
            output=output,
            shared=min(shared, prompt),
            reusable=reusable,
            pingable=self._pingable,
            main=not self._recording.conversation.subagent,
            one_shot=self._recording.conversation.one_shot,
            waiting_for=waiting_for,
            stop_reason="tool_use" if waiting_for == "own_tool" else "end_turn",
            asked=self._lifetime,
            recorded=self._lifetime,
            automatic=0 if self._explicit else self._lifetime,
        )
        self._traffic.turns.append(turn)

    def _prompt(self, step: RecordedRequest) -> int:
        edited = step.prompt - self._dropped + self._our_tool - self._scaled(self._thread.all_removed)
        # An agent that prunes its own history may have taken out what we had.
        return max(edited, min(step.prompt, self._head))

    def _shared(self, previous: RecordedRequest | None, step: RecordedRequest) -> int:
        """What the recorded request read only because another conversation had put it in the cache."""
        if not (usage := step.turn.usage) or not usage.cache_read:
            return 0
        if previous and previous.turn.copied:
            return max(0, self._prompt(step) - (usage.prompt - usage.cache_read))
        if previous and step.at - previous.at <= (self._recording.lifetime or HOUR):
            return 0
        return (min(usage.cache_read, self._recording.head) if previous else usage.cache_read) + self._our_tool

    def _same_model(self, previous: RecordedRequest, step: RecordedRequest) -> bool:
        return bool(self._scenario.model) or previous.turn.model == step.turn.model

    def _scaled(self, tokens: int) -> int:
        return round(tokens * self._recording.token_scale)
