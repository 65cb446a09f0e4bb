"""A long history: a few thousand generated requests go through the real writer, and SQL copies them over 90 days."""

import math
import os
import random
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from contextguru.startup import set_up
from proxy.caller import LOCAL_TENANT
from proxy.declarations import Declaration, Declarations, Inventory, Use
from proxy.outcome import ComponentRun, Outcome
from tests.support.outcomes import RATES, traffic

DAY_MS = 86_400_000
SESSIONS, SESSIONS_PER_ACCOUNT, TURNS = 40, 3, 40
STEPS = {"textclean": 0.3, "searchfold": 0.4, "gutter": 0.8, "reread": 0.5, "dedup": 0.2, "sweep": 0.3}
"""Six more components beside the generated two, and how often each has acted."""
GATES = ("below_min_tokens", "no_match", "file_read")
BUILTIN = ("Bash", "Read", "Edit", "Grep", "Glob", "Write", "Task", "WebFetch")
TABLES = (
    "dashboard_request",
    "dashboard_requestcomponent",
    "dashboard_requestmodelcall",
    "inventory_carried",
    "inventory_tooluse",
)


@contextmanager
def scratch_folder(**env: str) -> Iterator[Path]:
    """Sets Django up in it, so a process can have only one."""
    with tempfile.TemporaryDirectory(prefix="context-guru-benchmark-") as folder:
        os.environ |= {"DJANGO_SETTINGS_MODULE": "contextguru.settings", "DATA_DIR": folder, "DASHBOARD": "true"} | env
        set_up()
        yield Path(folder)


def toolbox(servers: int) -> Declarations:
    own = (Declaration(kind="tool", name=name, tokens=900) for name in BUILTIN)
    added = (
        Declaration(kind="mcp_tool", name=f"mcp__s{server}__t{number}", server=f"s{server}", tokens=200, yours=True)
        for server in range(servers)
        for number in range(12)
    )
    return Declarations((*own, *added))


def sample(hours: float, accounts: Sequence[str], sessions: int) -> list[Outcome]:
    rng = random.Random(1)

    def run(name: str, share: float) -> ComponentRun:
        tokens = rng.randint(50, 3000) * (rng.random() < share)
        return ComponentRun(
            component=name,
            kind="lossless",
            acted=tokens > 0,
            mutated=tokens > 0 and rng.random() < 0.2,
            saved_gross=tokens,
            saved_usd=tokens * 3e-7,
            duration_ms=rng.random(),
            gates={gate: rng.randint(1, 4) for gate in GATES if rng.random() < 0.4},
        )

    toolboxes, prompt = {}, Declarations((Declaration(kind="system_prompt", name="Rules", tokens=3000),))

    def filled(each: Outcome) -> Outcome:
        if each.session_id not in toolboxes:
            toolboxes[each.session_id] = toolbox(servers=rng.randint(3, 5))
        uses = tuple(map(Use, rng.choices(BUILTIN, range(len(BUILTIN), 0, -1), k=rng.choice((0, 1, 1, 2)))))
        return replace(
            each,
            components=(*each.components, *(run(*step) for step in STEPS.items())),
            inventory=Inventory(toolbox=toolboxes[each.session_id], prompt=prompt, uses=uses),
        )

    played = traffic(sessions=sessions, turns=TURNS, hours=round(hours), content=False, trouble=0.04, rates=RATES)
    owners = {name: rng.choice(accounts) for name in sorted({each.session_id for each in played})}
    owners |= dict(zip(owners, accounts, strict=False))
    owned = (replace(each, tenant_id=owners[each.session_id]) for each in played)
    return [filled(each) if each.kind == "request" else each for each in owned]


def build(folder: Path, requests: int) -> Path:
    """One person's history, in a SQLite file of its own."""
    from django.core.management import call_command
    from django.db import connections

    path = folder / f"{requests}.db"
    connections["metrics"].close()
    connections["metrics"].settings_dict["NAME"] = path
    call_command("migrate", database="metrics", verbosity=0)
    fill(requests, [LOCAL_TENANT])
    return path


def fill(requests: int, accounts: Sequence[str]) -> None:
    """Fills the empty metrics database with that many requests, or a few more."""
    from django.apps import apps
    from django.db import connections, transaction

    from dashboard.capture.writer import write
    from dashboard.totals.backfill import add_stored_requests
    from dashboard.totals.models import Counted, SessionDay, Total

    sessions = max(SESSIONS, SESSIONS_PER_ACCOUNT * len(accounts))
    copies = math.ceil(requests / (sessions * TURNS))
    stride = 89 * DAY_MS // copies
    outcomes = sample(stride / 3_600_000, accounts, sessions)
    wall, cpu = time.perf_counter(), time.process_time()
    for start in range(0, len(outcomes), 100):
        write(outcomes[start : start + 100])
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"Written: {len(outcomes) / wall:,.0f} requests/s, {1000 * cpu / len(outcomes):.2f} ms of CPU each")
    connection = connections["metrics"]
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("PRAGMA cache_size=-500000")
        for table in TABLES:
            multiply(table, copies, stride, rows=len(outcomes))
        if connection.vendor == "postgresql":
            cursor.execute("ANALYZE")
        started = time.perf_counter()
        with transaction.atomic(connection.alias):
            for model in (Total, SessionDay, Counted):
                cursor.execute(f"DELETE FROM {model._meta.db_table}")
            add_stored_requests(apps)
        print(f"Added up, as an upgrade does: {time.perf_counter() - started:.0f} s, {Total.objects.count():,} totals")
        # As autovacuum would have, over 90 days.
        cursor.execute("VACUUM ANALYZE" if connection.vendor == "postgresql" else "PRAGMA wal_checkpoint(TRUNCATE)")
    connection.close()


def multiply(table: str, copies: int, stride: int, *, rows: int) -> None:
    """Adds older copies of the table's rows, each with sessions of its own. `rows` is how many requests one has."""
    from django.db import connections

    connection = connections["metrics"]
    with connection.cursor() as cursor:
        names = [column.name for column in connection.introspection.get_table_description(cursor, table)]
        names = [name for name in names if name != "id" or table == TABLES[0]]
        cursor.execute(f"CREATE TEMP TABLE sample AS SELECT * FROM {table}")
        for copy in range(1, copies):
            shifted = {
                "id": f"id + {copy * rows}",
                "request_id": f"request_id + {copy * rows}",
                "ts": f"ts - {copy * stride}",
                "session_id": f"session_id || '-{copy}'",
                "session_key": f"session_key / 2 + {copy}",
            }
            columns = ", ".join(f'"{name}"' for name in names)
            values = ", ".join(shifted.get(name, f'"{name}"') for name in names)
            cursor.execute(f"INSERT INTO {table} ({columns}) SELECT {values} FROM sample")
        cursor.execute("DROP TABLE sample")
