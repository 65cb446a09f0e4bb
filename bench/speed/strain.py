"""How the proxy holds up: many streams, large bodies, and a long run.

uv run python -m bench.speed.strain [streams] [words] [capture] [size] [memory]
"""

import asyncio
import statistics
import sys
import time
from collections.abc import Callable, Coroutine

import psutil

from bench.speed import load
from bench.speed.mock_upstream import PAUSE_HEADER, WORDS_HEADER, mock_upstream
from bench.speed.servers import ours
from bench.speed.threads import thread

STREAMS, PAUSE_SECONDS = 500, 8
TALKERS, WORDS = 60, 500
LONG_RUN = 50_000


async def streams(upstream: str) -> str:
    """The provider pauses after its first delta, so a stream that is held back has no first byte until then."""
    openings = [next(thread(0, timed=1)) for _ in range(STREAMS)]
    paused = [sent._replace(headers=sent.headers | {PAUSE_HEADER: str(PAUSE_SECONDS)}) for sent in openings]
    with ours(upstream) as (url, _, _):
        times = load.Times()
        async with load.client() as http:
            await asyncio.gather(*(load.send(http, url, sent, times) for sent in paused))
    held = sum(first > PAUSE_SECONDS * 1000 for first in times.first_byte)
    return (
        f"{len(times.whole)} of {STREAMS} whole, {held} held back; last first byte after {max(times.first_byte):.0f} ms"
    )


async def words(upstream: str) -> str:
    """A reply that comes a word at a time wakes the proxy for each. The first two rounds only warm it up."""
    spent = []
    with ours(upstream) as (url, pid, _):
        for count in (0, 0, 0, WORDS):
            openings = [next(thread(0, timed=1)) for _ in range(TALKERS)]
            paced = [sent._replace(headers=sent.headers | {WORDS_HEADER: str(count)}) for sent in openings]
            before = sum(psutil.Process(pid).cpu_times()[:2])
            async with load.client() as http:
                await asyncio.gather(*(load.send(http, url, sent, load.Times()) for sent in paced))
            await asyncio.sleep(2)
            spent.append(sum(psutil.Process(pid).cpu_times()[:2]) - before)
    return f"{1e6 * (spent[-1] - spent[-2]) / (TALKERS * WORDS):.0f} µs of CPU an event, in {TALKERS} streams at once"


async def capture(upstream: str) -> str:
    requests, medians = [sent for _ in range(3) for sent in thread(400_000, timed=50)], []
    for flags in ((), ("--dashboard-content",)):
        with ours(upstream, *flags) as (url, _, _):
            medians.append((await load.added(upstream, url, requests))[0])
    return f"+{medians[0]:.1f} ms at p50 without content capture, +{medians[1]:.1f} ms with it"


async def size(upstream: str) -> str:
    with ours(upstream) as (url, _, _):
        small, large = [
            (await load.added(upstream, url, list(thread(size, timed=40, stride=stride))))[0]
            for size, stride in ((400_000, 1), (4_000_000, 4))
        ]
    return f"+{small:.1f} ms at 400 KB, +{large:.1f} ms at 4 MB: {large / small:.1f} times"


async def memory(upstream: str) -> str:
    readings, sent, started = [], 0, time.perf_counter()
    with ours(upstream) as (url, pid, _):
        while sent < LONG_RUN:
            threads = [list(thread(60_000, timed=0)) for _ in range(4)]
            await load.per_second(url, threads)
            sent += sum(map(len, threads))
            readings.append(load.resident_mb(pid))
        base = url.removesuffix("/anthropic")
        async with load.client() as http:
            lost = (await (await http.get(f"{base}/stats")).json())["unaccounted_requests"]
            lost += (await (await http.get(f"{base}/api/capture")).json())["capture"]["dropped"]
    fifths = [statistics.mean(readings[len(readings) * n // 5 : len(readings) * (n + 1) // 5]) for n in range(5)]
    return (
        f"{sent} requests in {time.perf_counter() - started:.0f} s, {lost} not recorded; "
        f"MB in each fifth: {', '.join(f'{mb:.0f}' for mb in fifths)}"
    )


TRIALS: dict[str, Callable[[str], Coroutine[None, None, str]]] = {
    trial.__name__: trial for trial in (streams, words, capture, size, memory)
}


def main() -> None:
    if set(sys.argv[1:]) - set(TRIALS):
        sys.exit(__doc__)
    with mock_upstream() as upstream:
        for name in sys.argv[1:] or TRIALS:
            print(f"{name}: {asyncio.run(TRIALS[name](upstream))}", flush=True)


if __name__ == "__main__":
    main()
