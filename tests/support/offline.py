"""The request path and the simulated provider, joined without a socket, on a virtual clock.

rig = Rig("economy")
client = rig.client()
step = rig.turn(client, bash("ls"))   # step.forwarded, step.outcome
rig.answer(client, "a.py")
"""

import copy
from dataclasses import dataclass

from bench.simulator.clients import CLIENTS
from bench.simulator.exchange import Request as Sent
from bench.simulator.exchange import encode
from bench.simulator.provider import Provider
from bench.simulator.ratecard import card, price_file
from bench.simulator.replies import Thinking, parts_of
from proxy.accounting.accountant import Accountant
from proxy.caller import Caller, Upstream
from proxy.clock import VirtualClock
from proxy.config import Config
from proxy.dialects.registry import DIALECTS
from proxy.ledger.ledger import Ledger
from proxy.ledger.store import LedgerUnavailable, MemoryStore, WriteUnconfirmed
from proxy.outcome import Outcome
from proxy.pipeline.editor import Editor
from proxy.pipeline.pipeline import Pipeline
from proxy.pipeline.request import Request
from proxy.pipeline.watchdog import Watchdog
from proxy.pricing import Prices
from proxy.pricing.overrides import PriceFile
from proxy.relay.exchange import Exchange
from proxy.yaml_loader import parse_yaml
from tests.support.agent import MODELS, bash, prose

PRICES = Prices(parse_yaml(PriceFile, price_file(), "prices"))
WATCHDOG = Watchdog()


class FaultyStore(MemoryStore):
    readable = writable = confirms = True

    def fetch(self, ids):
        if not self.readable:
            raise LedgerUnavailable("unreadable")
        return super().fetch(ids)

    def insert(self, row):
        if not self.writable:
            raise LedgerUnavailable("unwritable")
        stored = super().insert(row)
        if not self.confirms:
            raise WriteUnconfirmed("no answer")
        return stored


@dataclass
class Step:
    sent: bytes
    rounds: list[Sent]
    outcome: Outcome

    @property
    def forwarded(self):
        return self.rounds[-1].body

    @property
    def messages(self):
        return self.forwarded.get("messages") or self.forwarded["input"]

    @property
    def results(self):
        return CLIENTS[self.rounds[-1].dialect].results(self.messages)

    @property
    def tools(self):
        return [tool.get("function", tool).get("name") for tool in self.forwarded.get("tools", ())]

    def gates(self, component):
        return next(run.gates for run in self.outcome.components if run.component == component)


class Rig:
    def __init__(self, preset="off", *, caller=None, **config):
        self.clock, self.store = VirtualClock(), FaultyStore()
        self.provider = Provider(self.clock)
        self.direct = Provider(self.clock)
        """Is sent the client's own requests, and gives the replies that the client kept."""
        self.outcomes, self.caller = [], caller or {}
        self.restart(preset, **config)

    def restart(self, preset=None, **config):
        if preset:
            self.config = Config(preset=preset, **config)
        editor = Editor(prices=PRICES, store=self.store)
        self.pipeline = Pipeline(ledger=Ledger(self.store), editor=editor, clock=self.clock, watchdog=WATCHDOG)
        self.accountant = Accountant(PRICES, self.store)

    def client(self, dialect="anthropic", prompt="Fix the build.", tools=("Bash", "Read"), **settings):
        kind = CLIENTS[dialect]
        declared = [kind.declare(name, f"Runs {name}.", {"type": "object"}) for name in tools]
        client = kind(**{"model": MODELS[dialect], "system": prose(1500), "tools": declared} | settings)
        client.say(prompt)
        return client

    def turn(self, client, *replies, headers=None, keep=True):
        """Several replies are hidden rounds. With `keep` off the client never gets the reply, as before a retry."""
        replies = [_thought_through(client, reply) for reply in replies or [bash()]]
        self.provider.queue.clear()
        self.provider.queue.extend(replies)
        body, headers = encode(client.body()), client.headers() | (headers or {})
        caller = Caller(config=self.config, upstream=Upstream(base_url=""), **self.caller)
        request = Request(caller=caller, dialect=DIALECTS[client.dialect], body=body, headers=headers)
        exchange, rounds, seen = Exchange(self.pipeline.ledger, self.pipeline.prepare(request)), [], b""
        while not rounds or exchange.next_round():
            rounds.append(Sent(client.path, exchange.body, headers))
            answer = self.provider.answer(rounds[-1])
            assert answer.status == 200, answer.content
            if answer.streamed:
                exchange.open_stream()
                seen += exchange.feed(answer.content)
            else:
                exchange.take_whole(answer.content)
        (client if keep else copy.deepcopy(client)).keep(seen + exchange.conclude(), streamed=client.stream)
        self.outcomes.append(self.accountant.outcome(exchange.completed()))
        self.direct.queue.append([Thinking() if isinstance(part, Thinking) else part for part in replies[-1]])
        self.direct.answer(Sent(client.path, body, headers))
        return Step(body, rounds, self.outcomes[-1])

    @staticmethod
    def answer(client, *outputs):
        """Answers the calls of the last reply, and returns the last one's id."""
        calls = client.calls(client.messages)[-len(outputs) :]
        client.answer(list(zip(calls, outputs, strict=True)))
        return calls[-1].id

    @property
    def claimed(self):
        return sum(each.money.baseline_cost_usd - each.money.cost_usd for each in self.outcomes)

    @property
    def saved(self):
        return self.direct.bill - self.provider.bill


def begin(rig, client, wire=None, headers=None):
    caller = Caller(config=rig.config, upstream=Upstream(base_url=""))
    body = encode(client.body())
    request = Request(
        caller=caller, dialect=wire or DIALECTS[client.dialect], body=body, headers=client.headers() | (headers or {})
    )
    return Exchange(rig.pipeline.ledger, rig.pipeline.prepare(request))


def answer(rig, client, exchange, reply):
    rig.provider.queue.append(reply)
    return rig.provider.answer(Sent(client.path, exchange.body, client.headers())).content


def _thought_through(client, reply):
    parts = parts_of(reply)
    thinks = card(client.model).bound and not any(isinstance(part, Thinking) for part in parts)
    return [Thinking(), *parts] if thinks else parts


def unmarked(value):
    """Without cache marks, and with one text in a list as the plain string that it means."""
    if isinstance(value, list):
        items = [unmarked(item) for item in value]
        lone = len(items) == 1 and isinstance(items[0], dict) and items[0].keys() == {"type", "text"}
        return items[0]["text"] if lone else items
    if isinstance(value, dict):
        return {key: unmarked(item) for key, item in value.items() if key != "cache_control"}
    return value


def prefix_of(body):
    """What the provider caches, in order. Claude Code's attribution block and OpenAI's item ids are no part of it."""
    system = [block for block in body.get("system", ()) if "x-anthropic-billing-header" not in block["text"]]
    items = [{key: value for key, value in item.items() if key != "id"} for item in body.get("input", ())]
    return unmarked([body.get("tools"), system, *items, *body.get("messages", ())])


def repeats(later, earlier):
    """Whether one forwarded body starts with all of another."""
    return prefix_of(later)[: len(prefix := prefix_of(earlier))] == prefix
