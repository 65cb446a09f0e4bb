"""What a thousand tools add to a request.

Run as `uv run python -m benchmarks.inventory`. Times are this thread's CPU, so a busy machine hardly moves them.
"""

import statistics
import time
from collections.abc import Callable

from bench.simulator.exchange import encode
from proxy.caller import Caller, Upstream
from proxy.dialects.registry import DIALECTS
from proxy.pipeline.request import Request
from tests.support.agent import prose
from tests.support.declaring import as_claude_code
from tests.support.offline import Rig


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


if __name__ == "__main__":
    request_path(1, ())  # Loads the prices and the components.
    for count in (10, 1000):
        for names in ((), (*(f"mcp__s{number}" for number in range(25)), "skill__tidy")):
            request_path(count, names)
