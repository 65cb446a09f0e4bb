"""What a thousand tools add to a request, and how long the inventory's reports take on a large history.

Run as `uv run python -m benchmarks.inventory`. Times are this thread's CPU, so a busy machine hardly moves them.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace

import django

from bench.simulator.exchange import encode
from proxy.caller import Caller, Upstream
from proxy.dialects.registry import DIALECTS
from proxy.pipeline.request import Request
from tests.support.agent import prose
from tests.support.declaring import as_claude_code, declared
from tests.support.offline import Rig

SESSIONS, TURNS = 200, 50


def cpu_ms(work: Callable[[], object]) -> float:
    started = time.thread_time()
    work()
    return (time.thread_time() - started) * 1000


def request_path(tools: int, excluded: tuple[str, ...]) -> None:
    rig = Rig("conservative", caller={"excluded_tools": excluded})
    client = as_claude_code(rig.client(), tools=[f"mcp__s{number % 50}__t{number}" for number in range(tools)])
    caller, times = Caller(config=rig.config, upstream=Upstream(base_url=""), excluded_tools=excluded), []
    for turn in range(40):
        body = encode(client.body())
        request = Request(caller=caller, dialect=DIALECTS["anthropic"], body=body, headers=client.headers())
        times.append(cpu_ms(lambda request=request: rig.pipeline.prepare(request)))
        client.messages.append({"role": "assistant", "content": prose(20, turn)})
        client.say(prose(20, turn))
    print(
        f"{tools:5} tools, {len(body) >> 10:5} KB, {len(excluded):2} names listed: "
        f"first request {times[0]:5.1f} ms, later ones {statistics.median(times[1:]):4.1f} ms"
    )


def reports() -> None:
    from contextguru.databases.migrate import migrate_all
    from dashboard.access import Viewer
    from dashboard.capture.writer import write
    from dashboard.filters import Selection
    from dashboard.inventory.reports.self_removed import self_removed_usd
    from dashboard.inventory.reports.toolfilter import toolfilter
    from dashboard.inventory.reports.tools import tools

    migrate_all()
    rig = Rig("conservative")
    client = as_claude_code(rig.client())
    client.tools += declared(*(f"mcp__s{number % 10}__t{number}" for number in range(100)))
    outcome = rig.turn(client).outcome
    for session in range(SESSIONS):
        write([replace(outcome, session_id=str(session), ts=session * TURNS + turn) for turn in range(TURNS)])
    viewer, everything = Viewer(tenant="local"), Selection(tenant="local")
    print(f"{SESSIONS * TURNS} requests in {SESSIONS} sessions:")
    print(f"  /api/tools       {cpu_ms(lambda: tools(viewer, everything)):5.0f} ms")
    print(f"  /api/toolfilter  {cpu_ms(lambda: toolfilter(viewer, everything)):5.0f} ms")
    print(f"  self_removed_usd {cpu_ms(lambda: self_removed_usd(everything)):5.0f} ms")


if __name__ == "__main__":
    request_path(1, ())  # Loads the prices and the components.
    for count in (10, 1000):
        for names in ((), (*(f"mcp__s{number}" for number in range(25)), "skill__tidy")):
            request_path(count, names)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"DJANGO_SETTINGS_MODULE": "contextguru.settings", "DATA_DIR": scratch, "DASHBOARD": "true"}
        django.setup()
        reports()
