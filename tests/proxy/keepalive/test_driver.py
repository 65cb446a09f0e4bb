import asyncio

from proxy.clock import Clock
from proxy.keepalive import hold_registry
from proxy.keepalive.driver import KeepAlive
from proxy.keepalive.state import HoldState, ThreadKey


async def test_a_restarted_worker_takes_over_more_threads_than_the_dead_ones_channel_has_room_for(caplog):
    layer = hold_registry.layer()
    dead = await layer.new_channel()
    keys = [ThreadKey("restarted", f"session-{number}", "") for number in range(layer.capacity + 20)]
    for key in keys:
        hold_registry.post(HoldState(key=key, sent_at=1, worker=dead))

    keepalive = KeepAlive(clock=Clock(), prices=None, store=None, post=None, book=None)
    async with keepalive.running():
        for key in keys:
            keepalive._changed(HoldState(key=key, sent_at=2))
        async with asyncio.timeout(30):
            while {state.sent_at for state in hold_registry.states(keys).values()} != {2}:
                assert not caplog.records
                await asyncio.sleep(0.05)
    assert not caplog.records
