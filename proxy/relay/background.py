"""Responses that go on at the provider after their request has ended."""

import asyncio

from proxy.accounting.completed import Completed
from proxy.dialects.responses.background import Fetched, running_id
from proxy.relay.engine import Engine
from proxy.relay.exchange import Exchange
from proxy.relay.pass_through import PassThrough


class BackgroundResponse:
    """It gets its row when it is fetched."""

    def __init__(self, engine: Engine, exchange: Exchange) -> None:
        self._engine, self._exchange, self._expected = engine, exchange, False

    @property
    def id(self) -> str:
        """Empty unless the provider is still working on it."""
        conversation, replies = self._exchange.prepared.conversation, self._exchange.replies
        return running_id(conversation, replies[-1]) if conversation and replies else ""

    async def expect_fetch(self) -> bool:
        if not self._expected and self.id:
            self._expected = await self._engine.off_loop(
                self._engine.background.expect, self._exchange.prepared, self.id
            )
        return self._expected

    async def book_later(self, completed: Completed) -> None:
        if await self.expect_fetch():
            for call in completed.prepared.model_calls:
                self._engine.accounting.book_late_call(completed.prepared, call)
        else:
            self._engine.accounting.submit(completed)


async def fetch(relay: PassThrough, tenant: str, response_id: str) -> None:
    fetched, engine = Fetched(), relay.engine
    try:
        await relay.only_relay(fetched)
    finally:
        if billed := fetched.billed():
            await asyncio.shield(engine.off_loop(engine.background.settle, tenant, response_id, billed))
