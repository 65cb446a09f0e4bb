"""A hand-driven agent, the same for every dialect.

agent = Agent(provider, proxy_url, "responses")   # with no URL it talks straight to the provider
agent.turn(bash("grep -rn x src"))                # the model's reply; several are hidden rounds, in order
call = agent.answer("src/a.py:1:x")               # the result of that call
turn = agent.turn("Done.")
turn.results[call], turn.tools, turn.body         # as the provider received them
"""

import copy
import random
import uuid
from dataclasses import dataclass, replace

import httpx

from bench.simulator.clients import CLIENTS
from bench.simulator.clients.base import plain_text
from bench.simulator.exchange import Request, encode
from bench.simulator.ratecard import card
from bench.simulator.replies import Call, Thinking, parts_of
from tests.support.provider import PLAIN_MODEL

DIALECTS = tuple(CLIENTS)
MODELS = {"anthropic": PLAIN_MODEL, "chat": "gpt-5", "responses": "gpt-5"}
WORDS = ("build", "cache", "check", "field", "index", "merge", "order", "parse", "queue", "route", "table", "value")
# No connection is kept, because tests restart the server that an agent talks to.
HTTP = httpx.Client(timeout=60, trust_env=False, limits=httpx.Limits(max_keepalive_connections=0))


def prose(words, seed=0):
    """Text of about one token a word, the same for the same seed."""
    return " ".join(random.Random(seed).choices(WORDS, k=words))


def long_log(lines=1000, seed=0):
    """Distinct lines of about twelve tokens each."""
    return "\n".join(f"step {number} {prose(8, f'{seed}:{number}')}" for number in range(lines))


def bash(command="true"):
    return Call("Bash", {"command": command})


def read(path):
    return Call("Read", {"file_path": path})


@dataclass
class Turn:
    sent: bytes
    """The body that the agent sent."""
    response: httpx.Response
    received: list[Request]
    """What reached the provider meanwhile: one request a round."""
    reply: list[dict]
    """The messages or items that the agent kept."""
    calls: list[Call]

    @property
    def body(self):
        return self.received[-1].body

    @property
    def messages(self):
        return self.body.get("messages") or self.body["input"]

    @property
    def results(self):
        return CLIENTS[self.received[-1].dialect].results(self.messages)

    @property
    def tools(self):
        return [tool.get("function", tool).get("name") for tool in self.body.get("tools", ())]

    @property
    def text(self):
        return "".join(plain_text(each.get("content")) for each in self.reply)


class Agent:
    """`settings` are the fields of `Client`: model, system, session, subagent, stream, cache_ttl, key, options."""

    def __init__(
        self,
        provider,
        proxy_url=None,
        dialect="anthropic",
        *,
        prompt=None,
        tools=("Bash", "Read"),
        headers=None,
        **settings,
    ):
        kind = CLIENTS[dialect]
        declared = [kind.declare(t, f"Runs {t}.", {"type": "object"}) if isinstance(t, str) else t for t in tools]
        self.client = kind(**{"model": MODELS[dialect], "system": prose(1500), "tools": declared} | settings)
        self.provider, self.proxy_url, self.extra_headers = provider, proxy_url, headers or {}
        self.calls = []
        """The calls of the last reply."""
        self.say(prompt or f"Fix the build of {uuid.uuid4().hex}.")

    messages = property(lambda self: self.client.messages)
    session = property(lambda self: self.client.session)
    headers = property(lambda self: self.client.headers() | self.extra_headers)

    @property
    def url(self):
        return (f"{self.proxy_url}/{self.client.provider}" if self.proxy_url else self.provider.url) + self.client.path

    def body(self):
        return self.client.body()

    def say(self, text):
        self.client.say(text)

    def answer(self, *outputs, error=False):
        """Gives one output for each call of the last reply, and returns the last call's id."""
        self.client.answer(list(zip(self.calls, outputs, strict=True)), error=error)
        return self.calls[-1].id

    def post(self, *replies):
        """Sends the history and returns the response, whatever it is. Nothing is kept."""
        self._script(replies)
        return HTTP.post(self.url, content=encode(self.body()), headers=self.headers)

    def open(self, *replies):
        """Like `post`, as a context manager whose response has not been read yet."""
        self._script(replies)
        return HTTP.stream("POST", self.url, content=encode(self.body()), headers=self.headers)

    def turn(self, *replies):
        """Sends the history and keeps the reply, which must be whole. By default the model calls Bash."""
        before = len(self.provider.requests)
        response = self.post(*replies or [bash()])
        assert response.status_code == 200, f"{response.status_code}: {response.text[:300]}"
        reply = self.keep(response.content, response.headers["content-type"])
        return Turn(response.request.content, response, self.provider.requests[before:], reply, self.calls)

    def keep(self, content, content_type="text/event-stream"):
        """Adds a reply that the test read for itself to the history."""
        reply = self.client.keep(content, streamed=content_type.startswith("text/event-stream"))
        self.calls = self.client.calls(reply)
        return reply

    def fork(self, **settings):
        """An agent with the same history and its own future."""
        twin = copy.copy(self)
        twin.client = replace(copy.deepcopy(self.client), **settings)
        return twin

    def _script(self, replies):
        if replies:
            self.provider.provider.queue.clear()
            self.provider.queue(*map(self._thought_through, replies))

    def _thought_through(self, reply):
        """A bound model thinks before every reply."""
        if callable(reply):
            return lambda request: self._thought_through(reply(request))
        parts = parts_of(reply)
        if card(self.client.model).bound and not any(isinstance(part, Thinking) for part in parts):
            return [Thinking(), *parts]
        return parts
