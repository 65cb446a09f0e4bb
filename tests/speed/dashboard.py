"""How quickly a hosted service's dashboard answers over a long history, and how quickly it writes.

    uv run python -m tests.speed.dashboard [--postgresql] [--requests 1000000] [--accounts 300]

Every route is timed over HTTP on the real server, as a manager who sees every account. The million needs about 3 GB
of temporary space.
"""

import argparse
import statistics
import sys
import time
from contextlib import ExitStack

import httpx
from rich.console import Console
from rich.table import Table

from tests.speed.long_history import DAY_MS, fill, scratch_folder
from tests.support.hosted import MANAGER, Hosted
from tests.support.outcomes import now_ms
from tests.support.servers import PostgreSQL

LIMIT_MS = 300
TEAM_SIZE = 20
FROM_TOTALS = (
    "stats?diagnostics=0",
    "series?bucket=auto&tz=Asia/Kolkata",
    "series?bucket=86400000&tz=Europe/Berlin",
    "breakdown?dim=model",
    "breakdown?dim=project",
    "components",
    "stats?diagnostics=0&model=gpt-5",
    "components?model=gpt-5",
)
"""What the Overview, Usage and Preset steps ask for. These and /metrics are held to the limit."""
DIAGNOSTICS = "stats"
FROM_REQUESTS = (
    "requests",
    "requests?limit=500&reason=compacted",
    "sessions",
    "sessions?sort=costliest",
    "breakdown?dim=cache_breakpoints",
    "facets",
    "spend/explain",
    "tools",
    "toolfilter",
    "prompt",
    "stats?component=dedup",
    "requests?q=no-such-text",
    "facets?component=dedup",
    "stats?lean=1&session={session}",
    "sessions/{session}/transcript",
    "requests/{id}",
    "capture",
)


def timed(http: httpx.Client, url: str, repeats: int, *, reused: bool = False) -> float:
    """The median, in milliseconds. An answer that is `reused` for twenty times as long as it took is left to expire."""
    walls = []
    for _ in range(repeats):
        started = time.perf_counter()
        http.get(url).raise_for_status()
        walls.append(time.perf_counter() - started)
        time.sleep(21 * walls[-1] * reused)
    return 1000 * statistics.median(walls)


def measure(service: Hosted, account: str, repeats: int, *, every_route: bool) -> int:
    """Prints the times, and returns how many are over the limit."""
    http = service.sign_in(MANAGER)
    row = http.get("/api/requests?limit=1").json()["requests"][0]
    scopes = {
        "All time": "",
        "Last 30 days": f"since={now_ms() - 30 * DAY_MS}",
        "Last day": f"since={now_ms() - DAY_MS}",
        "One account": f"tenant={account}",
        "One team": "team=Team 0",
    }
    table, over = Table("Route, ms", *scopes), 0
    for route in (*FROM_TOTALS, DIAGNOSTICS, *(FROM_REQUESTS if every_route else ())):
        url = f"/api/{route.format(session=row['session_id'], id=row['id'])}{'&' if '?' in route else '?'}"
        times = [timed(http, url + scope, repeats) for scope in scopes.values()]
        over += sum(each > LIMIT_MS for each in times) if route in FROM_TOTALS else 0
        table.add_row(route, *(f"{each:.0f}" for each in times))
    table.add_row("/metrics", f"{(scrape := timed(service.http, '/metrics', repeats, reused=True)):.0f}")
    Console(width=110).print(table)
    return over + (scrape > LIMIT_MS)


def measure_report(service: Hosted, repeats: int) -> None:
    """Of last month, which is whole."""
    http = service.sign_in(MANAGER)
    url = f"/api/report?month={http.get('/api/report?by=team').json()['months'][1]}"
    print(f"The monthly report has {len(http.get(url).json()['lines']):,} lines")
    for query in ("by=team", "by=account&team=Team 0", "format=csv"):
        print(f"  {query}: {timed(http, f'{url}&{query}', repeats):.0f} ms")


def make_accounts(count: int) -> list[str]:
    from tenants.models import Tenant
    from tenants.services import teams

    made = Tenant.objects.bulk_create(Tenant(email=f"engineer{number}@example.com") for number in range(count))
    for number, account in enumerate(made):
        teams.move(None, account, teams.get_or_create(None, f"Team {number // TEAM_SIZE}"))
    return [each.pk for each in made]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--requests", type=int, default=1_000_000)
    parser.add_argument("--accounts", type=int, default=300)
    parser.add_argument("--postgresql", action="store_true", help="start one, and use it in place of SQLite")
    parser.add_argument("--every-route", action="store_true", help="also those that read single requests")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with ExitStack() as stack:
        env = {"DATABASE_URL": stack.enter_context(PostgreSQL()).new_database() if options.postgresql else ""}
        service = stack.enter_context(Hosted("--dashboard-retention", 0, env=env))
        service.register(MANAGER)
        service.stop()
        paths = {name: str(service.home / service.env[name]) for name in ("UPSTREAMS", "CG_MAIL_DEV_SINK")}
        stack.enter_context(scratch_folder(**service.env | paths))
        fill(options.requests, accounts := make_accounts(options.accounts))
        service.start()
        over = measure(service, accounts[0], options.repeats, every_route=options.every_route)
        measure_report(service, options.repeats)
    print(f"{over} over {LIMIT_MS} ms")
    return int(over > 0)


if __name__ == "__main__":
    sys.exit(main())
