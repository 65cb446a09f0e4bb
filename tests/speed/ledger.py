"""The ledger's bytes a request, and the size at which it settles under 600,000 requests a day.

uv run python -m tests.speed.ledger [TRANSCRIPTS...]

Transcripts are what `replay` reads; without any it plays the demo's sessions. They go through the real request path,
and copies of their records through the real store and its expiry. PostgreSQL must be installed.
"""

import itertools
import multiprocessing
import statistics
import sys
import time
import uuid
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from bench.history.offline import OfflineProxy
from bench.history.player import Player
from bench.history.readers import History
from bench.simulator import stories
from bench.simulator.clients import CLIENTS
from bench.simulator.provider import Provider
from proxy.clock import VirtualClock
from proxy.config import Config
from proxy.ledger.store import MemoryStore
from proxy.pricing import Prices
from tests.speed.long_history import scratch_folder
from tests.support.servers import PostgreSQL

DAY, REQUESTS_A_DAY, RETENTION, EXPIRY_LAG = 86_400, 600_000, 30 * 86_400, 3 * 3600
STORED_ROWS, AT_ONCE = 13_000, 300
KINDS = {
    "bound Claude": ("anthropic", "claude-opus-5-5"),
    "older Claude": ("anthropic", "claude-opus-4-8"),
    "Codex": ("responses", ""),
}


class Collected(MemoryStore):
    def __init__(self):
        super().__init__()
        self.threads = defaultdict(list)

    def insert(self, row):
        if stored := super().insert(row):
            self.threads[row.thread].append(row)
        return stored


def played(conversations, preset, model):
    """The rows of each thread, and how many requests made them."""
    store, requests = Collected(), 0
    for conversation in conversations:
        turns = [replace(turn, model=model or turn.model) for turn in conversation.turns]
        provider = Provider(clock := VirtualClock())
        proxy = OfflineProxy(
            provider.answer, clock, config=Config(preset=preset), prices=Prices.load(None), store=store
        )
        # Transcripts record no tools, and a request without any is taken for a side request.
        tools = conversation.tools or [CLIENTS[conversation.dialect].declare("Bash", "Runs it.", {"type": "object"})]
        player = Player(replace(conversation, turns=turns, tools=tools), provider, proxy.send)
        for turn in player:
            clock.set(turn.at)
            player.play(turn)
        requests += len(turns)
    return list(store.threads.values()), requests


def copy_of(rows):
    """As a new thread of a hosted account, which ends at time 0."""
    thread, session, tenant = (uuid.uuid4().hex for _ in range(3))
    for row in rows:
        times = {name: getattr(row, name) - rows[-1].sent_at for name in ("sent_at", "warm_until", "expires_at")}
        yield replace(row, id=uuid.uuid4().hex, tenant=tenant, thread=thread, session_key=session, **times)


def _end(rows):
    """How long after its last request a thread expires."""
    return max(row.expires_at for row in rows) - rows[-1].sent_at


def weigh(threads, requests, database_url):
    """Needs a process of its own, since it sets Django up."""
    with scratch_folder(DATABASE_URL=database_url, DASHBOARD="false"):
        from django.db import connections

        from contextguru.databases.migrate import migrate_all
        from proxy.ledger.database import DatabaseStore
        from proxy.ledger.expiry import expire
        from proxy.models import SealedRecord

        def size():
            with connections["ledger"].cursor() as cursor:
                if database_url:
                    cursor.execute("VACUUM")
                    cursor.execute("SELECT pg_total_relation_size('proxy_sealedrecord')")
                else:
                    cursor.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
                return cursor.fetchone()[0]

        def fill():
            waiting = [copy_of(rows) for _ in range(copies) for rows in threads]
            for start in range(0, len(waiting), AT_ONCE):
                for row in filter(None, itertools.chain(*itertools.zip_longest(*waiting[start : start + AT_ONCE]))):
                    DatabaseStore().insert(row)
            return size()

        migrate_all()
        copies = max(1, STORED_ROWS // sum(map(len, threads)))
        full, stored, started = fill(), SealedRecord.objects.count(), time.perf_counter()
        sum(expire(5 * DAY, RETENTION))
        last_records = SealedRecord.objects.count() - copies * sum(
            len(rows) for rows in threads if _end(rows) > 5 * DAY
        )
        sum(expire(400 * DAY, RETENTION))
        rate = stored / (time.perf_counter() - started)
        size()
        refilled = fill()
        connections["ledger"].close()
    ends = [rows[-1].sent_at + _end(rows) + EXPIRY_LAG for rows in threads]
    kept = statistics.mean(end - row.sent_at for rows, end in zip(threads, ends, strict=True) for row in rows)
    days, each = (kept + last_records / stored * (RETENTION - kept)) / DAY, full / (copies * requests)
    return (
        f"{each:,.0f} bytes a request for {days:.1f} days: {each * days * REQUESTS_A_DAY / 1e9:.1f} GB; "
        f"{rate:,.0f} records expired a second; refilled to {refilled / full:.0%} of its size"
    )


def main(paths):
    demo = (each for seed in range(24) for each in stories.session(seed, 0, tasks=6))
    conversations = list(History(paths).conversations() if paths else demo)
    with PostgreSQL() as server, multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as apart:
        for preset, (kind, (dialect, model)) in itertools.product(("conservative", "economy"), KINDS.items()):
            threads, requests = played([each for each in conversations if each.dialect == dialect], preset, model)
            print(f"{preset}, {kind}: {requests:,} requests in {len(threads)} threads", flush=True)
            for name, url in (("SQLite", ""), ("PostgreSQL", server.new_database())) if threads else ():
                print(f"  {name}: {apart.apply(weigh, (threads, requests, url))}", flush=True)


if __name__ == "__main__":
    main([Path(each) for each in sys.argv[1:]])
