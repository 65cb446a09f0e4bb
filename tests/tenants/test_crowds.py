"""A long queue for a database is no failure of it; a statement that gets no answer is. The tests move the clock."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from django.db import OperationalError, connection
from django.db.backends.signals import connection_created
from django.db.utils import ConnectionHandler

from contextguru.options.deployment import DeploymentOptions
from contextguru.settings.deployment import databases
from dashboard.options import DashboardOptions
from proxy.errors import Refused
from tenants.models import Tenant, Token
from tenants.traffic.database_thread import PATIENCE_S
from tenants.traffic.directory import Directory
from tests.support.product import PATIENCE, wait_until

database = pytest.mark.django_db(transaction=True)


def accounts(count):
    """Each one's token has its id for a digest."""
    made = Tenant.objects.bulk_create(Tenant(id=f"t{n}", email=f"user{n}@example.com") for n in range(count))
    Token.objects.bulk_create(Token(tenant=each, digest=each.id, prefix=each.id) for each in made)
    return [each.id for each in made]


@contextmanager
def directory(before_statement):
    """`before_statement` is given the clock, as a list, while the directory waits for the database."""
    clock = [0]

    def slowly(execute, *statement):
        before_statement(clock)
        return execute(*statement)

    def slow_down(connection, **_):
        connection.create_cursor = lambda name: Slowed(type(connection).create_cursor(connection, name), slowly)

    connection_created.connect(slow_down)
    try:
        with closing(Directory(lambda tenant: True, lambda: clock[0])) as made:
            yield made
    finally:
        connection_created.disconnect(slow_down)


class Slowed:
    def __init__(self, cursor, slowly):
        self.cursor, self.execute = cursor, lambda *statement: slowly(cursor.execute, *statement)

    def __getattr__(self, name):
        return getattr(self.cursor, name)


def look_up(worker, digests):
    async def together():
        return await asyncio.gather(*map(worker.look_up, digests), return_exceptions=True)

    return asyncio.run(together())


@database
def test_300_accounts_at_once_are_admitted_by_a_slow_database_in_a_few_statements():
    digests, statements = accounts(300), []

    def take_four_seconds(clock):
        statements.append(1)
        clock[0] += 4
        # Long enough for the waiting requests to look at the clock.
        threading.Event().wait(0.05)

    with directory(take_four_seconds) as worker:
        *found, stranger = look_up(worker, [*digests, "unknown"])
    assert ([each.id for each in found], stranger) == (digests, None)
    assert 4 * len(statements) > PATIENCE_S and len(statements) < 60


@database
def test_everyone_is_refused_while_a_statement_hangs_and_admitted_after_it():
    digests, answer = accounts(3), threading.Event()

    def hang(clock):
        if not answer.is_set():
            clock[0] += PATIENCE_S + 1
            answer.wait(PATIENCE)

    with directory(hang) as worker:
        try:
            refusals = look_up(worker, digests) + look_up(worker, digests)
        finally:
            answer.set()
        assert {(each.status, each.reason) for each in refusals} == {(503, "accounts_unavailable")}
        wait_until(lambda: not isinstance(look_up(worker, digests)[0], Refused))


@database
def test_a_token_is_checked_while_pages_hold_the_whole_pool():
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has no pool")
    [digest] = accounts(1)
    connection.close()
    held = [connection.pool.getconn() for _ in range(connection.pool.max_size)]
    try:
        with closing(Directory(lambda tenant: True)) as worker:
            assert look_up(worker, [digest])[0].id == digest
    finally:
        for each in held:
            connection.pool.putconn(each)


def test_a_pool_keeps_its_queue_while_connections_come_back_and_fails_when_none_does(postgresql, django_db_blocker):
    ledger = databases(DeploymentOptions(database_url=postgresql.url()), None, DashboardOptions(), None)["ledger"]
    ledger["OPTIONS"]["pool"] |= {"max_size": 1, "timeout": 1}
    pooled = ConnectionHandler({"default": {}, "crowded": ledger})

    def hold_for(seconds):
        with closing(pooled["crowded"]) as mine, mine.cursor() as cursor:
            cursor.execute("SELECT pg_sleep(%s)", [seconds])
        return True

    with django_db_blocker.unblock(), ThreadPoolExecutor(50) as threads:
        try:
            assert all(threads.map(hold_for, [0.03] * 50))
            with closing(pooled["crowded"]) as hung, pytest.raises(OperationalError):
                hung.ensure_connection()
                threads.submit(hold_for, 0).result()
        finally:
            pooled["crowded"].close_pool()
