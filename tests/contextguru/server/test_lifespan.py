import asyncio
from contextlib import asynccontextmanager

import httpx
import pytest

from contextguru.server.fixed_reply import FixedReply
from contextguru.server.lifespan import Lifespan


async def test_first_use_starts_the_parts_once_and_stop_ends_them():
    events = []

    @asynccontextmanager
    async def serving():
        events.append("start")
        await asyncio.sleep(0)
        yield FixedReply(200, b"ok")
        events.append("stop")

    lifespan = Lifespan(serving)
    async with httpx.AsyncClient(transport=httpx.ASGITransport(lifespan)) as client:
        replies = await asyncio.gather(*(client.get("http://localhost/") for _ in range(3)))
    assert ([reply.text for reply in replies], events) == (["ok"] * 3, ["start"])

    await lifespan.stop()
    assert events == ["start", "stop"]


async def test_a_part_that_fails_to_start_is_reported_instead_of_waited_for():
    @asynccontextmanager
    async def serving():
        yield 1 / 0

    with pytest.raises(RuntimeError) as failure:
        await Lifespan(serving).start()
    assert isinstance(failure.value.__cause__, ZeroDivisionError)
