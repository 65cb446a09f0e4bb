import socket
import sqlite3
from contextlib import closing

from dashboard.models import Request
from tests.support.product import PATIENCE, Product, wait_until
from tests.support.provider import PLAIN_MODEL, Pause

BODY = {"model": PLAIN_MODEL, "max_tokens": 50, "stream": True, "messages": [{"role": "user", "content": "Hello"}]}
HEADERS = {"x-api-key": "key", "anthropic-version": "2023-06-01"}


def recorded(product):
    with closing(sqlite3.connect(product.data_dir / "metrics.db")) as database:
        return database.execute(f"SELECT count(*) FROM {Request._meta.db_table}").fetchone()[0]


def is_closed(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def test_a_stop_lets_a_stream_finish_and_records_it_but_does_not_wait_for_the_live_feed(provider):
    provider.override(pause := Pause())
    with Product("--dashboard", "--shutdown-timeout", "1h", upstream=provider.url) as product:
        with (
            product.http.stream("GET", "/api/events") as feed,
            product.http.stream("POST", "/anthropic/v1/messages", json=BODY, headers=HEADERS) as reply,
        ):
            product.process.terminate()
            wait_until(lambda: is_closed(product.port))
            pause.resume()

            assert b"message_stop" in reply.read()
            assert all(len(reply.headers.get_list(name)) <= 1 for name in ("date", "server"))
            assert feed.status_code == 200
            assert product.process.wait(PATIENCE) == 0

        assert "ERROR" not in product.log
        assert recorded(product) == 1


def test_daphne_too_writes_queued_records_before_it_ends(provider):
    with Product("--dashboard", upstream=provider.url, server="daphne") as product:
        product.http.post("/anthropic/v1/messages", json=BODY, headers=HEADERS).raise_for_status()
        assert product.stop() == 0
        assert recorded(product) == 1
