"""An agent that falls idle behind the proxy, on a virtual clock and with no sockets.

desk = Idle(strategy="auto")
agent = desk.agent()
desk.turn(agent, bash()); desk.wait(600); desk.turn(agent, "Done.")
desk.provider.bill, desk.pings, desk.outcomes, desk.state(agent)
"""

import yaml

from bench.history.offline import Direct, OfflineProxy
from bench.simulator.clients import CLIENTS
from bench.simulator.exchange import Answer, Request, encode
from bench.simulator.provider import Provider
from bench.simulator.ratecard import price_file
from proxy.caller import LOCAL_TENANT
from proxy.clock import VirtualClock
from proxy.config import Config
from proxy.keepalive.state import ThreadKey
from proxy.pricing import Prices
from proxy.pricing.overrides import PriceFile
from tests.support.agent import bash, prose
from tests.support.provider import PLAIN_MODEL

GPT = "gpt-6.3-astra"
PRICES = Prices(PriceFile.model_validate(yaml.safe_load(price_file())))
ANY_SIZE = {"keepalive_min_prefix_tokens": 0}
BUTTON = {"x-context-guru-ping": "1"}


class Idle:
    """`cache` is the `cache:` block. With `preset=None` there is no proxy."""

    def __init__(self, preset="off", *, mode="sync", store=None, beside=None, **cache):
        self.clock = beside.clock if beside else VirtualClock()
        self.provider = beside.provider if beside else Provider(self.clock)
        self.outcomes, self.received, self.faults = [], [], []
        self.proxy = Direct(self._upstream, self.clock)
        if preset:
            config = Config(preset=preset, mode=mode, cache=ANY_SIZE | cache)
            self.proxy = OfflineProxy(
                self._upstream, self.clock, config=config, prices=PRICES, sink=self.outcomes.append, store=store
            )

    keeper = property(lambda self: self.proxy.keeper)
    pings = property(lambda self: [outcome for outcome in self.outcomes if outcome.kind != "request"])
    requests = property(lambda self: [outcome for outcome in self.outcomes if outcome.kind == "request"])

    @property
    def claimed(self):
        """The dashboard's total saving."""
        return sum(o.money.baseline_cost_usd - o.money.cost_usd + o.money.keepalive_saved_usd for o in self.outcomes)

    def _upstream(self, request):
        self.received.append(request)
        return Answer([b"{}"], self.faults.pop(0)) if self.faults else self.provider.answer(request)

    def agent(self, dialect="anthropic", *, headers=None, words=3000, prompt="Fix the build.", **settings):
        kind = CLIENTS[dialect]
        tools = [kind.declare("Bash", "Runs a command.", {"type": "object"})]
        model = PLAIN_MODEL if dialect == "anthropic" else GPT
        agent = kind(**{"model": model, "system": prose(words), "tools": tools, "stream": False} | settings)
        agent.extra_headers = headers or {}
        agent.say(prompt)
        return agent

    def turn(self, agent, reply=None, output="ok"):
        """One request. The agent then answers the reply's calls, or says something more."""
        self.provider.queue.append(reply or bash())
        answer = self.proxy.send(Request(agent.path, encode(agent.body()), agent.headers() | agent.extra_headers))
        assert answer.status == 200, answer.content
        if calls := agent.calls(agent.keep(answer.content, streamed=False)):
            agent.answer([(call, output) for call in calls])
        else:
            agent.say("Go on.")
        return agent

    def wait(self, seconds):
        self.proxy.wait_until(self.clock.now() + seconds)

    def key(self, agent):
        return ThreadKey(LOCAL_TENANT, agent.session, agent.subagent and f"a:{agent.subagent}")

    def state(self, agent):
        return self.keeper.state(self.key(agent))

    def press(self, agent):
        return self.proxy.ping(self.keeper.manual_ping(self.key(agent)))
