import asyncio
from types import SimpleNamespace

import pytest

from proxy.clock import VirtualClock
from proxy.ledger.database import DatabaseStore
from proxy.ledger.ledger import Ledger, RowMetadata
from proxy.ledger.records import Record
from proxy.relay import engine

DAY = 86_400


@pytest.mark.django_db(databases=["ledger"], transaction=True)
async def test_a_thread_expires_when_its_time_has_passed_and_not_when_the_clock_is_set_forward(monkeypatch):
    monkeypatch.setattr(engine, "_FIRST_EXPIRY_SECONDS", 0)
    monkeypatch.setattr(engine, "_EXPIRY_SECONDS", 0)
    clock, store, expired = VirtualClock(), DatabaseStore(), []
    filing = RowMetadata(tenant="local", session_key=b"l" * 32, sent_at=clock.now(), warm_until=0, bound=False)
    await asyncio.to_thread(Ledger(store).commit, b"s" * 32, Record(length=1, root="thread"), None, filing)
    moves = [lambda: clock.jump(3650 * DAY), lambda: clock.advance(29 * DAY), lambda: clock.advance(2 * DAY)]

    async def off_loop(call, *arguments):
        expired.append(await asyncio.to_thread(call, *arguments))
        moves.pop(0)()

    with pytest.raises(IndexError):
        await engine._expire_threads(SimpleNamespace(off_loop=off_loop), store, clock)
    assert expired == [0, 0, 0, 1]
