"""A long history: a few thousand generated requests go through the real writer, and SQL copies them over 90 days."""

import os
import random
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import django

from proxy.declarations import Declaration, Declarations, Inventory, Use
from proxy.outcome import ComponentRun, Outcome
from tests.support.outcomes import RATES, traffic

DAY_MS = 86_400_000
SESSIONS, TURNS = 40, 50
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
def scratch_folder() -> Iterator[Path]:
    """Sets Django up in it, so a process can have only one."""
    with tempfile.TemporaryDirectory(prefix="context-guru-benchmark-") as folder:
        os.environ |= {"DJANGO_SETTINGS_MODULE": "contextguru.settings", "DATA_DIR": folder, "DASHBOARD": "true"}
        django.setup()
        yield Path(folder)


def toolbox(servers: int) -> Declarations:
    own = (Declaration(kind="tool", name=name, tokens=900) for name in BUILTIN)
    added = (
        Declaration(kind="mcp_tool", name=f"mcp__s{server}__t{number}", server=f"s{server}", tokens=200, yours=True)
        for server in range(servers)
        for number in range(12)
    )
    return Declarations((*own, *added))


def sample(hours: float) -> list[Outcome]:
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

    played = traffic(sessions=SESSIONS, turns=TURNS, hours=round(hours), content=False, trouble=0.04, rates=RATES)
    return [filled(each) if each.kind == "request" else each for each in played]


def build(folder: Path, requests: int) -> Path:
    from django.core.management import call_command
    from django.db import connections

    from dashboard.capture.writer import write

    path, copies = folder / f"{requests}.db", max(requests // (SESSIONS * TURNS), 1)
    connections["metrics"].close()
    connections["metrics"].settings_dict["NAME"] = path
    call_command("migrate", database="metrics", verbosity=0)
    stride = 89 * DAY_MS // copies
    outcomes = sample(stride / 3_600_000)
    wall, cpu = time.perf_counter(), time.process_time()
    for start in range(0, len(outcomes), 100):
        write(outcomes[start : start + 100])
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"Written: {len(outcomes) / wall:,.0f} requests/s, {1000 * cpu / len(outcomes):.2f} ms of CPU each")
    connections["metrics"].close()
    multiply(path, copies, stride)
    return path


def multiply(path: Path, copies: int, stride: int) -> None:
    """Replaces the rows by that many copies of them, oldest first, each with sessions of its own."""
    with closing(sqlite3.connect(path)) as db:
        db.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA cache_size=-500000")
        [(rows,)] = db.execute("SELECT max(id) FROM dashboard_request")
        shifted = {
            "ts": f"ts - ({copies - 1} - :copy) * {stride}",
            "hour": f"(ts - ({copies - 1} - :copy) * {stride}) / 3600000",
            "request_id": f"request_id + :copy * {rows}",
            "session_id": "session_id || '-' || :copy",
            "session_key": "session_key / 2 + :copy",
        }
        for table in TABLES:
            db.executescript(
                f"CREATE TEMP TABLE sample AS SELECT * FROM {table}; DELETE FROM {table};"
                f"DELETE FROM sqlite_sequence WHERE name = '{table}'"
            )
            names = [name for _, name, *_ in db.execute(f"PRAGMA table_info({table})") if name != "id"]
            columns = ", ".join(f'"{name}"' for name in names)
            values = ", ".join(shifted.get(name, f'"{name}"') for name in names)
            insert = f"INSERT INTO {table} ({columns}) SELECT {values} FROM sample ORDER BY rowid"
            db.executemany(insert, [{"copy": copy} for copy in range(copies)])
            db.executescript("DROP TABLE sample")
