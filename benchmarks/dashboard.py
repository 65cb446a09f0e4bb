"""How quickly the dashboard answers over a long history, and how quickly it writes.

    uv run python -m benchmarks.dashboard [--requests 100000 1000000]

A few thousand generated requests go through the real writer, and SQL copies them back through 90 days. Every route is
then timed over HTTP on the real server. The million needs about 2 GB of temporary space.
"""

import argparse
import os
import random
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import django
import psutil
from rich.console import Console
from rich.table import Table

from proxy.outcome import ComponentRun, Outcome
from tests.support.outcomes import RATES, now_ms, traffic
from tests.support.product import Product
from tests.support.provider import FakeProvider

DAY_MS = 86_400_000
SESSIONS, TURNS = 40, 50
STEPS = {"textclean": 0.3, "searchfold": 0.4, "gutter": 0.8, "reread": 0.5, "dedup": 0.2, "sweep": 0.3}
"""Six more components beside the generated two, and how often each has acted."""
GATES = ("below_min_tokens", "no_match", "file_read")
ROUTES = (
    "stats",
    "series",
    "requests",
    "requests?limit=500&reason=compacted",
    "sessions",
    "sessions?sort=costliest",
    "components",
    "breakdown?dim=model",
    "breakdown?dim=cache_breakpoints",
    "facets",
    "spend/explain",
    "stats?model=gpt-5",
    "components?model=gpt-5",
    "components?provider=anthropic",
    "requests?q=no-such-text",
    "facets?component=dedup",
    "stats?lean=1&session={session}",
    "sessions/{session}/transcript",
    "requests/{id}",
    "capture",
)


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

    return [
        replace(each, components=(*each.components, *(run(*step) for step in STEPS.items())))
        if each.components
        else each
        for each in traffic(
            sessions=SESSIONS, turns=TURNS, hours=round(hours), content=False, trouble=0.04, rates=RATES
        )
    ]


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
        for table in ("dashboard_request", "dashboard_requestcomponent", "dashboard_requestmodelcall"):
            db.executescript(
                f"CREATE TEMP TABLE sample AS SELECT * FROM {table}; DELETE FROM {table};"
                f"DELETE FROM sqlite_sequence WHERE name = '{table}'"
            )
            names = [name for _, name, *_ in db.execute(f"PRAGMA table_info({table})") if name != "id"]
            columns = ", ".join(f'"{name}"' for name in names)
            values = ", ".join(shifted.get(name, f'"{name}"') for name in names)
            insert = f"INSERT INTO {table} ({columns}) SELECT {values} FROM sample ORDER BY id"
            db.executemany(insert, [{"copy": copy} for copy in range(copies)])
            db.executescript("DROP TABLE sample")


def timed(product: Product, url: str, repeats: int) -> tuple[float, float]:
    """The median wall time and the server's median CPU time, in milliseconds."""
    server, walls, cpus = psutil.Process(product.process.pid), [], []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), sum(server.cpu_times()[:2])
        product.http.get(url).raise_for_status()
        walls.append(time.perf_counter() - wall)
        cpus.append(sum(server.cpu_times()[:2]) - cpu)
    return 1000 * statistics.median(walls), 1000 * statistics.median(cpus)


def measure(path: Path, requests: int, repeats: int) -> dict[tuple[str, int], list[tuple[float, float]]]:
    """By column title and its limit in milliseconds."""
    windows = {(f"{requests:,}", 300 if requests <= 100_000 else 3000): ""}
    if requests > 100_000:
        windows[f"last day of {requests:,}", 300] = f"since={now_ms() - DAY_MS}"
    with Product("--dashboard", "--dashboard-db", path, "--dashboard-max-bytes", 0) as product:
        row = product.get("/api/requests", limit=1)["requests"][0]
        urls = [f"/api/{route.format(session=row['session_id'], id=row['id'])}" for route in ROUTES]
        return {
            column: [timed(product, f"{url}{'&' if '?' in url else '?'}{window}", repeats) for url in urls]
            for column, window in windows.items()
        }


def while_pruning(path: Path) -> None:
    """The same traffic and page, first in peace and then while retention deletes two thirds of the history."""
    body = {"model": "claude-sonnet-4-5", "max_tokens": 10, "messages": [{"role": "user", "content": "hello"}]}
    for title, retention in (("At rest", "0"), ("While pruning", "30d")):
        flags = "--dashboard", "--dashboard-db", path, "--dashboard-max-bytes", 0, "--dashboard-retention", retention
        with FakeProvider() as provider, Product(*flags, upstream=provider.url) as product:
            stored, started, proxied = product.get("/api/requests", limit=1)["total"], time.perf_counter(), []
            for _ in range(200):
                reply = product.http.post("/anthropic/v1/messages", json=body, headers={"x-api-key": "k"})
                proxied.append(1000 * reply.raise_for_status().elapsed.total_seconds())
                time.sleep(0.05)
            wall, _ = timed(product, f"/api/stats?since={now_ms() - DAY_MS}", 5)
            gone = stored + len(proxied) - product.get("/api/requests", limit=1)["total"]
            print(
                f"{title}: a proxied request takes {statistics.median(proxied):.1f} ms p50, "
                f"{statistics.quantiles(proxied, n=20)[-1]:.1f} p95; the last day's stats {wall:.0f} ms; "
                f"{gone / (time.perf_counter() - started):,.0f} requests pruned a second; "
                f"{product.get('/api/capture')['capture']['dropped']} dropped"
            )


def report(columns: dict[tuple[str, int], list[tuple[float, float]]]) -> int:
    """Prints the times, and returns how many are over their limit."""
    table = Table("Route: wall (CPU) ms", *(f"{title}\nlimit {limit}" for title, limit in columns))
    for route, *times in zip(ROUTES, *columns.values(), strict=True):
        table.add_row(route, *(f"{wall:.0f} ({cpu:.0f})" for wall, cpu in times))
    Console(width=110).print(table)
    return sum(wall > limit for (_, limit), times in columns.items() for wall, _ in times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--requests", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    options, over = parser.parse_args(), 0
    with tempfile.TemporaryDirectory(prefix="context-guru-benchmark-") as folder:
        os.environ |= {"DJANGO_SETTINGS_MODULE": "contextguru.settings", "DATA_DIR": folder, "DASHBOARD": "true"}
        django.setup()
        for requests in options.requests:
            path = build(Path(folder), requests)
            print(f"{requests:,} requests take {path.stat().st_size / 1e6:,.0f} MB")
            over += report(measure(path, requests, options.repeats))
            if requests == max(options.requests):
                while_pruning(path)
            path.unlink()
    print(f"{over} over their limit")
    return int(over > 0)


if __name__ == "__main__":
    sys.exit(main())
