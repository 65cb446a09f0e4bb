"""The agent gets a right answer or a clear error, a warm prefix is not broken, and no stored row is damaged."""

import asyncio
import random
import socket
import sqlite3
import threading
from contextlib import closing, contextmanager, suppress

import httpx
import psutil
import pytest
from aiohttp import web

from bench.simulator.clients.base import BrokenReply
from bench.simulator.exchange import encode
from tests.support.agent import Agent, bash
from tests.support.offline import repeats
from tests.support.product import Product, wait_until
from tests.support.provider import BOUND_MODEL, Pause
from tests.support.samples import search_hits


@pytest.fixture(scope="module")
def product(provider_server):
    flags = ("--preset", "codesafe", "--dashboard", "--upstream-header-timeout", "5")
    with Product(*flags, upstream=provider_server.url) as product:
        yield product


class Thread:
    """A bound conversation, which the provider refuses if any forwarded prefix changes."""

    def __init__(self, provider, product):
        self.agent, self.bodies = Agent(provider, product.url, model=BOUND_MODEL), []
        self.step()
        self.step()

    def step(self):
        """Takes a turn, and returns whether its newest result was shrunk."""
        turn = self.agent.turn(bash("grep -rn value src"))
        assert all(repeats(turn.body, earlier) for earlier in self.bodies[-1:])
        self.bodies.append(turn.body)
        self.agent.answer(search_hits(f"name{len(self.bodies)}"))
        return search_hits(f"name{len(self.bodies) - 1}") not in turn.results.values()


def assert_whole(product):
    for name in ("ledger", "metrics"):
        with closing(sqlite3.connect(product.data_dir / f"{name}.db")) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@contextmanager
def locked(path):
    with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")
        yield


def test_a_kill_at_a_random_point_of_a_request_costs_only_a_retry(product, provider):
    thread, chance = Thread(provider, product), random.Random(7)
    for _ in range(3):
        (killer := threading.Timer(chance.uniform(0, 0.06), product.kill)).start()
        with suppress(httpx.TransportError, BrokenReply):
            while True:
                thread.step()
        killer.join()
        product.restart()
    assert thread.step()
    assert not provider.rejections
    assert_whole(product)


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs a limit on another process's file sizes")
def test_with_a_full_disk_nothing_new_is_edited_and_the_rows_wait(product, provider):
    thread, process = Thread(provider, product), psutil.Process(product.process.pid)
    limits = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (1, limits[1]))
    try:
        assert (thread.step(), thread.step()) == (False, False)
    finally:
        process.rlimit(psutil.RLIMIT_FSIZE, limits)
    assert thread.step()
    assert len(product.rows(thread.agent.session, 5)) == 5
    assert_whole(product)


def test_a_locked_ledger_delays_a_request_and_costs_it_its_new_edit(product, provider):
    thread = Thread(provider, product)
    earlier = len(product.log)
    with locked(product.data_dir / "ledger.db"):
        assert (thread.step(), thread.step()) == (False, False)
    assert thread.step()
    failed, back = (line for line in product.log[earlier:].splitlines() if "ledger" in line)
    assert "database is locked" in failed and "working again" in back


def test_a_locked_dashboard_database_holds_up_nothing_and_loses_no_row(product, provider):
    thread = Thread(provider, product)
    with locked(product.data_dir / "metrics.db"):
        assert thread.step()
    assert len(product.rows(thread.agent.session, 3)) == 3


def test_an_upstream_that_stalls_in_mid_stream_ends_in_an_error_event(product, provider):
    provider.override(pause := Pause(b"Hello"))
    last = Agent(provider, product.url).post("Hello").content.strip().split(b"\n\n")[-1]
    assert last.startswith(b"event: error")
    wait_until(pause.hung_up.is_set)


def test_a_client_that_stops_reading_stops_its_own_stream_and_no_other(product, provider):
    written = []

    async def endless(http, answer):
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(http)
        with suppress(TimeoutError):
            for count in range(4000):  # noqa: B007
                await asyncio.wait_for(response.write(b": " + b"x" * 50_000 + b"\n\n"), 1)
        written.append(count)
        return response

    provider.override(endless)
    body = encode(Agent(provider).body())
    with socket.create_connection(("127.0.0.1", product.port)) as stalled:
        stalled.sendall(
            b"POST /anthropic/v1/messages HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(body) + body
        )
        assert wait_until(lambda: written)[0] < 2000
        assert Thread(provider, product).step()


def test_with_corrupt_databases_the_proxy_still_relays_and_leaves_the_files_alone(provider):
    product = Product("--dashboard", upstream=provider.url)
    product.data_dir.mkdir()
    for name in ("ledger", "metrics"):
        (product.data_dir / f"{name}.db").write_bytes(b"not a database" * 500)
    with product:
        plain, bound = Agent(provider, product.url), Agent(provider, product.url, model=BOUND_MODEL)
        for agent in (plain, bound):
            agent.turn()
            agent.answer(search_hits())
        for turn in (plain.turn(), bound.turn()):
            assert turn.received[0].raw == turn.sent
        assert "ledger.db" in product.log
        assert (product.data_dir / "ledger.db").read_bytes() == b"not a database" * 500


def test_a_signature_refused_for_want_of_the_ledger_is_retried_and_costs_no_thinking(provider):
    with Product("--preset", "codesafe", upstream=provider.url) as product:
        agent, ledger = Agent(provider, product.url, model=BOUND_MODEL), product.data_dir / "ledger.db"
        agent.turn()
        agent.answer(search_hits())
        product.stop()
        saved = ledger.rename(product.home / "saved.db")
        log = ledger.with_name("ledger.db-wal")
        saved_log = log.read_bytes() if log.exists() else b""
        log.unlink(missing_ok=True)
        ledger.write_bytes(b"not a database" * 500)
        product.start()
        refused = agent.post()
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "5")
        assert len(provider.rejections) == 1
        product.stop()
        saved.replace(ledger)
        log.write_bytes(saved_log)
        product.start()
        agent.turn()
        assert len(provider.rejections) == 1
