import asyncio
from contextlib import nullcontext

from contextguru.server.idle_exit import IdleExit
from proxy.clock import VirtualClock
from proxy.outcome import Outcome


async def test_only_an_hour_with_no_request_under_way_and_no_ping_stops_the_proxy():
    clock, stopped = VirtualClock(), asyncio.Event()
    idle = IdleExit(3600, clock)
    waiting = asyncio.create_task(idle.wait(stopped.set, check_every=0))

    async def stops_after(seconds):
        clock.advance(seconds)
        for _ in range(3):
            await asyncio.sleep(0)
        return stopped.is_set()

    async with idle.watching(nullcontext)("a slow request"):
        assert not await stops_after(5000)
    assert not await stops_after(3599)
    clock.jump(86_400)
    assert not await stops_after(0)
    idle.record(Outcome(ts=0, tenant_id="local", kind="ping"))
    assert not await stops_after(3599)
    assert await stops_after(1)
    await waiting
