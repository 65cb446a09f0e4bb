"""How long a backup and a restore take, as whole commands, and what the metrics weigh, on SQLite and PostgreSQL.

uv run python -m tests.speed.restore [REQUESTS]
"""

import os
import sqlite3
import sys
import time
from contextlib import closing, suppress

import psutil
import psycopg

from proxy.caller import LOCAL_TENANT
from tests.speed.long_history import fill, scratch_folder
from tests.support.product import BIN
from tests.support.servers import PostgreSQL

SQLITE_SIZES = "SELECT tbl_name, sum(pgsize) FROM dbstat JOIN sqlite_schema USING (name) GROUP BY 1"
POSTGRESQL_SIZES = (
    "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables WHERE schemaname = 'cg_metrics'"
)
COUNTS = "SELECT count(*), (SELECT count(*) FROM dashboard_total) FROM dashboard_request WHERE kind = 'request'"


def timed(*command, **env):
    env = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"} | env
    started = time.perf_counter()
    process, cpu, memory = psutil.Popen([BIN / "context-guru", *command], env=env), 0, 0
    while process.poll() is None:
        time.sleep(0.05)
        with suppress(psutil.Error):
            cpu, memory = sum(process.cpu_times()[:2]), max(memory, process.memory_info().rss)
    assert process.returncode == 0
    return f"{time.perf_counter() - started:.1f} s, {cpu:.1f} s of CPU, {memory >> 20} MB"


def print_sizes(folder, url):
    """Of the metrics as they were restored, with their indexes."""
    with closing(sqlite3.connect(folder / "SQLite/metrics.db")) as sqlite, psycopg.connect(url) as postgresql:
        for name, database, query in (("SQLite", sqlite, SQLITE_SIZES), ("PostgreSQL", postgresql, POSTGRESQL_SIZES)):
            sizes = dict(database.execute(query).fetchall())
            [(requests, totals)] = sqlite.execute(COUNTS)
            lasting = sizes.pop("dashboard_total")
            print(f"{name}: {sum(sizes.values()) / requests:,.0f} bytes a request, {lasting / totals:,.0f} a total")
    for dump in ("ledger", "metrics"):
        size = (folder / f"backup/{dump}.jsonl.gz").stat().st_size
        print(f"Backup of the {dump}: {size / requests:,.0f} bytes a request")


def main(requests):
    with scratch_folder(DATABASE_URL="") as folder, PostgreSQL() as server:
        from contextguru.databases.migrate import migrate_all
        from proxy.models import SealedRecord

        migrate_all()
        fill(requests, [LOCAL_TENANT])
        times = dict.fromkeys(("sent_at", "warm_until", "expires_at"), 0)
        SealedRecord.objects.bulk_create(
            SealedRecord(id=os.urandom(16).hex(), note=os.urandom(120), record=os.urandom(200), **times)
            for _ in range(requests)
        )
        print("Backup:", timed("backup", folder / "backup"), flush=True)
        for name, url in (("SQLite", ""), ("PostgreSQL", server.new_database())):
            into = {"DATA_DIR": str(folder / name), "DATABASE_URL": url}
            print(f"Restore into {name}:", timed("restore", folder / "backup", **into), flush=True)
        print_sizes(folder, url)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 4800)
