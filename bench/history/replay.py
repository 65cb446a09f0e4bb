"""Bills a history with no proxy, and again under each configuration.

The proxy's own reducers and planner run once on each output, and its cache model bills the sizes that result.
"""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter

from bench.history.conversation import Conversation
from bench.history.money import charge_for
from bench.history.recording import Recording, read_recording
from bench.history.traffic import ReplayedAgent, Scenario, Traffic, editors
from proxy.cachemodel.compaction import CLAUDE_CODE_WINDOW, best_window
from proxy.cachemodel.policies import POLICIES
from proxy.cachemodel.simulation import Rules, simulate
from proxy.config import Config
from proxy.pricing import Prices
from proxy.usage import Usage

_NO_PROXY = Config(preset="off")
_LIFETIMES = {"": 0, "5m": 300, "1h": 3600}
_RECENT_REQUESTS = 200
_USUAL_GROWTH = 1500
"""Tokens a request."""


@dataclass
class Bill:
    """Simulated usage at list prices, pings included. A request whose model has no price adds nothing."""

    usd: float = 0.0
    ping_usd: float = 0.0
    usage: Usage = field(default_factory=Usage)
    recoveries: int = 0
    blind_edits: int = 0
    compactions: int = 0


@dataclass(kw_only=True)
class Replayed:
    """A conversation's figures, without its text."""

    session: str
    agent: str
    project: str
    first_at: float
    last_at: float
    requests: int
    recorded_usd: float = 0.0
    simulated_usd: float = 0.0
    """Of the requests with recorded usage, on their own models and with no further compaction."""
    without_usage: int = 0
    unpriced: list[str] = field(default_factory=list)
    """The model of each request that has no price."""
    direct: Bill = field(default_factory=Bill)
    proxied: dict[str, Bill] = field(default_factory=dict)


def current_models(conversations: Iterable[Conversation], prices: Prices) -> dict[str, str]:
    """By agent, the priced model that answered most of its main threads' newest requests."""
    used: dict[str, list[tuple[float, str]]] = {}
    for conversation in conversations:
        if not conversation.subagent:
            used.setdefault(conversation.agent, []).extend((turn.at, turn.model) for turn in conversation.turns)
    newest = {
        agent: [model for _, model in sorted(turns)[: -_RECENT_REQUESTS - 1 : -1]] for agent, turns in used.items()
    }
    usual = {agent: max(dict.fromkeys(models), key=models.count) for agent, models in newest.items()}
    return {agent: model for agent, model in usual.items() if prices.rates(model)}


class Replay:
    """Takes conversations one by one, and keeps only their sizes.

    `models` gives, by agent, the model to price its history as. `cache_ttl` replaces the lifetime that the agent asked
    Anthropic for. With `own_window` the user has chosen when Claude Code compacts, and no preset moves that.
    """

    def __init__(
        self,
        configs: Mapping[str, Config],
        prices: Prices,
        *,
        models: Mapping[str, str] | None = None,
        cache_ttl: str = "",
        own_window: bool = False,
        declined_pings: bool = False,
    ) -> None:
        self.configs, self.models = configs, models or {}
        self._prices, self._lifetime, self._own_window = prices, _LIFETIMES[cache_ttl], own_window
        self._declined_pings = declined_pings
        self._added: list[tuple[Replayed, Traffic, Traffic, dict[str, Traffic]]] = []

    @property
    def conversations(self) -> int:
        return len(self._added)

    def add(self, conversation: Conversation) -> None:
        recording = read_recording(conversation)
        as_recorded = Scenario(key=len(self._added), recording=recording, prices=self._prices)
        scenario = replace(
            as_recorded,
            model=self._model_for(conversation),
            client_lifetime=self._lifetime,
            declined_pings=self._declined_pings,
        )
        played: dict[Hashable, Traffic] = {}

        def traffic(config: Config) -> Traffic:
            """Only the planner's edits depend on the cache strategy, so most configurations share their traffic."""
            window, (reducers, revisers) = self._window(recording, config), editors(config, bound=scenario.bound)
            key = repr(config.steps) if reducers or revisers else "", window, config.cache.strategy if revisers else ""
            if key not in played:
                played[key] = ReplayedAgent(scenario, config, window=window).play()
            return played[key]

        with_usage = replace(recording, steps=[step for step in recording.steps if step.turn.usage])
        check = ReplayedAgent(replace(as_recorded, recording=with_usage), _NO_PROXY, window=0).play()
        proxied = {name: traffic(config) for name, config in self.configs.items()}
        self._added.append((self._described(conversation, scenario.model), check, traffic(_NO_PROXY), proxied))

    def results(self) -> list[Replayed]:
        """A strategy knows only the pauses that had ended by the time of each request, in any conversation."""
        checks = _bills([check for _, check, _, _ in self._added], _NO_PROXY)
        direct = _bills([direct for _, _, direct, _ in self._added], _NO_PROXY)
        proxied = {
            name: _bills([each[name] for *_, each in self._added], config) for name, config in self.configs.items()
        }
        return [
            replace(
                replayed,
                simulated_usd=checks[key].usd,
                direct=direct[key],
                proxied={name: bills[key] for name, bills in proxied.items()},
            )
            for key, (replayed, *_) in enumerate(self._added)
        ]

    def _window(self, recording: Recording, config: Config) -> int:
        """0 where the recorded compactions are all that there are."""
        if self._own_window or recording.conversation.agent != "claude-code":
            return 0
        earlier = config.compacts_earlier and best_window(prefix=recording.head, growth=_USUAL_GROWTH)
        return earlier or CLAUDE_CODE_WINDOW

    def _model_for(self, conversation: Conversation) -> str:
        """A sub-agent that ran on another kind of model, such as a smaller one, stays on it."""
        model = self.models.get(conversation.agent, "")
        return "" if conversation.subagent and _family(model) != _family(conversation.turns[0].model) else model

    def _described(self, conversation: Conversation, model: str) -> Replayed:
        turns = [turn for turn in conversation.turns if not turn.copied]
        return Replayed(
            session=conversation.session,
            agent=conversation.agent,
            project=conversation.project,
            first_at=turns[0].at,
            last_at=turns[-1].at,
            requests=len(turns),
            recorded_usd=sum(charge.usd for turn in turns if (charge := charge_for(self._prices, turn))),
            without_usage=sum(turn.usage is None for turn in turns),
            unpriced=[] if model else [turn.model for turn in turns if not self._prices.rates(turn.model, at=turn.at)],
        )


def _family(model: str) -> list[str]:
    return re.findall("[a-z]{2,}", model)


def _bills(traffic: Sequence[Traffic], config: Config) -> list[Bill]:
    """The proxy cannot know that a conversation is over, so its last pings are wasted, and billed."""
    turns = sorted((turn for each in traffic for turn in each.turns), key=attrgetter("at"))
    simulated = simulate(turns, POLICIES[config.cache.policy], Rules(config=config.cache))
    bills = []
    for key, each in enumerate(traffic):
        bill = Bill(recoveries=each.recoveries, blind_edits=each.blind_edits, compactions=each.compactions)
        if own := simulated.get(key):
            written, output = sum(t.prefix for t in each.turns) - own.read, sum(t.output for t in each.turns)
            bill.usd, bill.ping_usd = own.total_usd, own.ping_usd
            bill.usage = Usage(cache_read=own.read, cache_write=written, output_tokens=output)
        bills.append(bill)
    return bills
