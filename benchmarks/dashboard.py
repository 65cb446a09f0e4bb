"""How quickly the dashboard answers over a long history, and how quickly it writes.

    uv run python -m benchmarks.dashboard [--requests 100000 1000000]

Every route is timed over HTTP on the real server. The million needs about 2.5 GB of temporary space.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path

import psutil
from rich.console import Console
from rich.table import Table

from benchmarks.long_history import DAY_MS, build, scratch_folder
from tests.support.outcomes import now_ms
from tests.support.product import Product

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
    "tools",
    "toolfilter",
    "prompt",
    "stats?model=gpt-5",
    "stats?component=dedup",
    "components?model=gpt-5",
    "components?provider=anthropic",
    "requests?q=no-such-text",
    "facets?component=dedup",
    "stats?lean=1&session={session}",
    "sessions/{session}/transcript",
    "requests/{id}",
    "capture",
)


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
    with scratch_folder() as folder:
        for requests in options.requests:
            path = build(folder, requests)
            print(f"{requests:,} requests take {path.stat().st_size / 1e6:,.0f} MB")
            over += report(measure(path, requests, options.repeats))
            path.unlink()
    print(f"{over} over their limit")
    return int(over > 0)


if __name__ == "__main__":
    sys.exit(main())
