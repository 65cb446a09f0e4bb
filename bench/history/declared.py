"""The Inventory of an imported request, weighed by the proxy's own code."""

from dataclasses import replace

from bench.history.conversation import Conversation, Turn
from bench.simulator.clients import CLIENTS
from bench.simulator.exchange import encode
from bench.simulator.replies import Json
from proxy.accounting.inventory import InventoryReader
from proxy.caller import Caller, Upstream
from proxy.clock import VirtualClock
from proxy.config import Config
from proxy.declarations import Inventory, Use
from proxy.dialects.registry import DIALECTS
from proxy.ledger.ledger import Ledger
from proxy.ledger.store import MemoryStore
from proxy.outcome import Outcome
from proxy.pipeline.editor import Editor
from proxy.pipeline.pipeline import Pipeline
from proxy.pipeline.request import Request
from proxy.pricing import Prices


class Declared:
    def __init__(self, prices: Prices) -> None:
        self._prices, self._weigher = prices, InventoryReader()
        self._last: tuple[Json | None, Inventory | None] = None, None

    def added_to(self, outcome: Outcome, conversation: Conversation, turn: Turn) -> Outcome:
        if not turn.preamble or not turn.usage:
            return outcome
        if turn.preamble is not self._last[0]:
            self._last = turn.preamble, self._weigh(turn.preamble, conversation, outcome)
        if not (inventory := self._last[1]):
            return outcome
        calls = CLIENTS[conversation.dialect].calls([conversation.messages[turn.upto]])
        uses = tuple(Use(call.name, _skill(call.input) if call.name == "Skill" else "") for call in calls)
        money, usage = outcome.money, turn.usage
        if money:
            # Declarations come first in a prompt, so they are in the first tier that it used.
            written = usage.cache_write and money.rates.write_cost(usage) / usage.cache_write
            rate = money.rates.cache_read if usage.cache_read else written or money.rates.input
            money = replace(money, declaration_rate=rate)
        return replace(outcome, money=money, inventory=replace(inventory, uses=uses))

    def _weigh(self, preamble: Json, conversation: Conversation, outcome: Outcome) -> Inventory | None:
        store = MemoryStore()
        editor = Editor(prices=self._prices, store=store)
        messages = [{"role": "user", "content": "Hello."}, *preamble["messages"]]
        request = Request(
            caller=Caller(config=Config(preset="off"), upstream=Upstream(base_url="")),
            dialect=DIALECTS[conversation.dialect],
            body=encode(preamble | {"model": outcome.model, "messages": messages}),
        )
        shaped = Pipeline(ledger=Ledger(store), editor=editor, clock=VirtualClock()).prepare(request).shaped
        return self._weigher.inventory(shaped, outcome.agent, [], with_text=outcome.capture_content) if shaped else None


def _skill(arguments: Json | str) -> str:
    return str(arguments.get("skill", "")).strip().removeprefix("/") if isinstance(arguments, dict) else ""
