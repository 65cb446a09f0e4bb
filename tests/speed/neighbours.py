"""An agent's latency while the same process does heavy work for someone else.

uv run python -m tests.speed.neighbours
"""

import asyncio
import multiprocessing
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import httpx

from bench.speed import load
from bench.speed.mock_upstream import mock_upstream
from bench.speed.servers import ours
from bench.speed.threads import thread
from tests.speed.long_history import build, scratch_folder

STORED_REQUESTS = 100_000
_RESULT = b'"tool_result","content":"'


def query(base: str) -> None:
    httpx.get(f"{base}/api/components?provider=anthropic", timeout=None, trust_env=False).raise_for_status()


def export(base: str) -> None:
    httpx.get(f"{base}/api/requests?format=csv", timeout=None, trust_env=False).raise_for_status()


def send_30_mb(base: str) -> None:
    *_, sent = thread(0, timed=2)
    unseen = uuid.uuid4().hex[:8].encode()
    filler = b"".join(b"line %07d of the log of job %s\\n" % (line, unseen) for line in range(1000)) * 750
    body = sent.body.replace(_RESULT, _RESULT + filler, 1)
    url = f"{base}/anthropic/v1/messages"
    httpx.post(url, content=body, headers=sent.headers, timeout=None, trust_env=False).raise_for_status()
    time.sleep(1)


NEIGHBOURS = {
    "The heaviest query, without a pause": query,
    "CSV exports of all requests, without a pause": export,
    "A new 30 MB body, a second after the last": send_30_mb,
}


def _repeat(work: Callable[[str], None], base: str) -> None:
    while True:
        work(base)


@contextmanager
def beside(work: Callable[[str], None], base: str) -> Iterator[None]:
    process = multiprocessing.Process(target=_repeat, args=(work, base), daemon=True)
    process.start()
    try:
        yield
        if not process.is_alive():
            raise RuntimeError("the neighbour failed")
    finally:
        process.kill()


def stored(base: str) -> int:
    return httpx.get(f"{base}/api/requests?limit=1", timeout=None, trust_env=False).json()["total"]


def main() -> None:
    def measure(title: str, url: str) -> None:
        requests = [sent for _ in range(3) for sent in thread(360_000, timed=50, stride=20)]
        p50, p95, _ = asyncio.run(load.added(upstream, url, requests))
        print(f"{title:48}{p50:9.1f}{p95:9.1f}", flush=True)

    with scratch_folder() as folder, mock_upstream() as upstream:
        flags = "--dashboard-db", str(build(folder, STORED_REQUESTS)), "--dashboard-max-bytes", "0"
        print(f"{'Beside':48}{'+p50 ms':>9}{'+p95 ms':>9}")
        with ours(upstream, *flags) as (url, _, _):
            measure("Nothing", url)
        for title, work in NEIGHBOURS.items():
            with ours(upstream, *flags) as (url, _, _), beside(work, url.removesuffix("/anthropic")):
                measure(title, url)
        with ours(upstream, *flags, "--dashboard-retention", "1d") as (url, _, _):
            measure("Retention, deleting all but a day", url)
            print(f"Retention had {stored(url.removesuffix('/anthropic')):,} of {STORED_REQUESTS:,} requests left.")


if __name__ == "__main__":
    main()
