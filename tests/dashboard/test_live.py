import asyncio
import json

import pytest
from channels.db import database_sync_to_async

from dashboard.capture.writer import write
from dashboard.live import Events, publishing
from tests.support.api import signed_in
from tests.support.outcomes import change, outcome
from tests.support.product import SERVERS, Product

committed = pytest.mark.django_db(databases=["metrics"], transaction=True)
PATIENCE = 60


class Reader:
    """One client of the feed. It reads nothing until it is asked to."""

    def __init__(self, query="", **headers):
        self.incoming, self.outgoing, self.text = asyncio.Queue(), asyncio.Queue(1), ""
        pairs = [(name.replace("_", "-").encode(), str(value).encode()) for name, value in headers.items()]
        scope = {"type": "http", "method": "GET", "path": "/api/events", "query_string": query.encode()}
        feed = Events.as_asgi()(scope | {"headers": pairs}, self.incoming.get, self.outgoing.put)
        self.task = asyncio.create_task(feed)

    async def until(self, wanted):
        async with asyncio.timeout(PATIENCE):
            while wanted not in self.text:
                message = await self.outgoing.get()
                self.status = message.get("status") or self.status
                self.text += message.get("body", b"").decode()
        return [json.loads(line[6:]) for line in self.text.splitlines() if line.startswith("data: ")]

    async def __aenter__(self):
        await self.until(": connected")
        return self

    async def __aexit__(self, *error):
        self.incoming.put_nowait({"type": "http.disconnect"})
        await asyncio.wait_for(self.task, PATIENCE)


@pytest.fixture
async def record():
    with publishing():
        yield database_sync_to_async(lambda *outcomes: write(outcomes))


@committed
async def test_each_reader_gets_its_own_tenants_rows_without_text(record, settings):
    signed_in(settings, "")
    async with Reader("tenant=*", x_account="bob") as bob, Reader(x_account="boss") as boss:
        assert Events.readers == 2
        secret = {"capture_content": True, "changes": (change(before="source code"),)}
        *_, last = await record(outcome(tenant_id="alice"), outcome(tenant_id="bob", **secret))

        assert [row["tenant_id"] for row in await bob.until(f"event: request\nid: {last.id}\n")] == ["bob"]
        assert [row["tenant_id"] for row in await boss.until(f"id: {last.id}\n")] == ["alice", "bob"]
        assert "source code" not in bob.text
    assert Events.readers == 0


@committed
async def test_only_a_reader_of_content_is_told_the_project(record, settings):
    async def project(**headers):
        async with Reader(**headers) as reader:
            [row] = await record(outcome(project="heron"))
            return (await reader.until(f"id: {row.id}\n"))[0]["project"]

    assert await project() == ""
    signed_in(settings, "")
    assert await project(x_account="boss") == "heron"


@committed
async def test_a_reader_resumes_after_its_last_event(record, monkeypatch):
    monkeypatch.setattr("dashboard.live.REPLAY", 3)
    ids = [row.id for row in await record(*[outcome()] * 6)]

    async with Reader(last_event_id=ids[3]) as recent, Reader(f"last_event_id={ids[0]}") as late, Reader() as new:
        [row] = await record(outcome())

        for reader, replayed in ((recent, ids[4:]), (late, ids[3:]), (new, [])):
            assert [each["id"] for each in await reader.until(f"id: {row.id}\n")] == [*replayed, row.id]


@committed
async def test_a_stalled_reader_is_dropped_and_holds_nobody_up(record, monkeypatch):
    async with Reader() as stalled:
        monkeypatch.setattr(Events, "stalled_s", 0.05)
        await record(outcome())
        await record(outcome())

        await asyncio.wait_for(stalled.task, PATIENCE)

        assert Events.readers == 0


async def test_a_quiet_feed_sends_comments_until_its_reader_loses_access(settings, monkeypatch):
    monkeypatch.setattr(Events, "keepalive_s", 0.02)
    async with Reader() as reader:
        await reader.until(": keepalive\n\n: keepalive\n\n")
        signed_in(settings, "")

        async with asyncio.timeout(PATIENCE):
            while (await reader.outgoing.get()).get("more_body"):
                pass


@pytest.mark.parametrize(("query", "account", "status"), [("", "", 401), ("last_event_id=x", "bob", 400)])
async def test_a_refusal_is_json(settings, query, account, status):
    signed_in(settings, "")
    reader = Reader(query, x_account=account)

    await reader.until('{"error":')

    assert reader.status == status


@pytest.mark.parametrize("server", SERVERS)
def test_a_real_request_reaches_the_feed_and_outlives_the_server(server, provider):
    body = {"model": "claude-sonnet-4-5", "max_tokens": 10, "messages": [{"role": "user", "content": "hello"}]}
    with Product("--dashboard", upstream=provider.url, server=server) as product:
        with product.http.stream("GET", "/api/events") as feed:
            lines = feed.iter_lines()
            assert next(lines) == ": connected"
            product.http.post("/anthropic/v1/messages", json=body, headers={"x-api-key": "k"}).raise_for_status()
            row = json.loads(next(line for line in lines if line.startswith("data: "))[6:])
        product.wait_for("/api/capture", lambda found: found["capture"]["sse_clients"] == 0)
        before = product.get("/api/stats")

        assert before["cost_usd"] == row["cost_usd"] > 0
        assert row["model"] in product.http.get("/api/requests?format=csv").text
        if server == "uvicorn":
            assert product.restart().get("/api/stats") == before
