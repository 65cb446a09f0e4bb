"""Plays a recorded conversation: the agent's part and the model's, with anything at all in between."""

from collections.abc import Callable, Iterator

import httpx
import msgspec

from bench.history.careful_model import EXPAND_TOOL, CarefulModel
from bench.history.conversation import Conversation, Turn
from bench.simulator.clients import CLIENTS
from bench.simulator.clients.base import BrokenReply, require
from bench.simulator.exchange import Answer, Request, SimulatedCharge, encode
from bench.simulator.provider import Provider
from bench.simulator.replies import Json

Send = Callable[[Request], Answer]
"""Takes an agent's request to the provider, directly or through a proxy."""


def over_http(http: httpx.Client) -> Send:
    """Sends to the proxy that is the client's base URL."""

    def send(request: Request) -> Answer:
        vendor = "anthropic" if request.dialect == "anthropic" else "openai"
        response = http.post(f"/{vendor}{request.url}", content=request.raw, headers=request.headers)
        streamed = response.headers.get("content-type", "").startswith("text/event-stream")
        return Answer([response.content], response.status_code, streamed)

    return send


class Player:
    """Iterating gives each turn as it falls due. The caller sets the time, and then calls `play`."""

    def __init__(
        self, conversation: Conversation, provider: Provider, send: Send, *, stream: bool = False, cache_ttl: str = "5m"
    ) -> None:
        self.conversation, self.provider, self.send = conversation, provider, send
        self.client = CLIENTS[conversation.dialect](
            model="",
            system=conversation.system,
            tools=conversation.tools,
            session=conversation.session,
            subagent=conversation.subagent,
            stream=stream,
            cache_ttl=cache_ttl,
        )
        self._reply: list[Json] = []
        self._encoded: dict[int, msgspec.Raw] = {}

    def __iter__(self) -> Iterator[Turn]:
        for turn, added, self._reply in self.conversation.exchanges():  # noqa: B020
            self.client.model = turn.model
            self.client.messages += added
            yield turn

    def play(self, turn: Turn) -> list[SimulatedCharge]:
        """Returns the charges, hidden rounds first. Raises `BrokenReply` if the agent could not have gone on."""
        client, charged = self.client, len(self.provider.charges)
        self.provider.script = CarefulModel(client, self._reply)
        answer = self.send(Request(client.path, self._body(), client.headers()))
        if answer.status != 200:
            raise BrokenReply(f"status {answer.status}: {answer.content[:200].decode(errors='replace')}")
        kept = client.keep(answer.content, streamed=answer.streamed)
        require(client.calls(kept) == client.calls(self._reply), f"calls were changed, or {EXPAND_TOOL} got through")
        return [charge for charge in self.provider.charges[charged:] if not charge.ping]

    def _body(self) -> bytes:
        """Each message of the history is encoded once, and not again on every turn."""
        for message in self.client.messages:
            if id(message) not in self._encoded:
                self._encoded[id(message)] = msgspec.Raw(encode(message))
        body, name = self.client.body(), "input" if self.client.dialect == "responses" else "messages"
        messages = [self._encoded.get(id(message)) or msgspec.Raw(encode(message)) for message in body[name]]
        return encode({key: msgspec.Raw(encode(value)) for key, value in (body | {name: messages}).items()})
