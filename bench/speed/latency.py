"""Added latency, throughput, peak memory and start time, on the same requests, beside a direct connection.

    uv run python -m bench.speed.latency [--headroom VENV] [--size KB] [--threads N] [--preset NAME]

VENV holds `headroom-ai[proxy]`, a widely used proxy of the same kind.
"""

import argparse
import asyncio
from pathlib import Path

from bench.speed import load
from bench.speed.mock_upstream import mock_upstream
from bench.speed.servers import headroom, ours
from bench.speed.threads import thread


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--headroom", type=Path, metavar="VENV")
    parser.add_argument("--size", type=int, default=400, metavar="KB")
    parser.add_argument("--threads", type=int, default=4)
    parser.add_argument("--preset", default="economy")
    arguments = parser.parse_args()
    requests = [sent for _ in range(arguments.threads) for sent in thread(arguments.size * 900, timed=20)]
    crowd = [list(thread(100_000, timed=0)) for _ in range(8)]
    sizes = [len(sent.body) // 1000 for sent in requests if sent.timed]
    print(
        f"{len(sizes)} timed requests of {min(sizes)} to {max(sizes)} KB; throughput with 8 threads growing to 100 KB"
    )
    with mock_upstream() as upstream:
        direct = asyncio.run(load.in_turn(upstream, requests))
        print(f"{'':14}{'+p50 ms':>9}{'+p95 ms':>9}{'+first ms':>11}{'req/s':>8}{'peak MB':>9}{'start s':>9}")
        print(f"{'direct':43}{asyncio.run(load.per_second(upstream, crowd)):8.0f}")
        servers = {"context-guru": ours(upstream, "--preset", arguments.preset)}
        servers |= {"headroom": headroom(upstream, arguments.headroom.absolute())} if arguments.headroom else {}
        for name, server in servers.items():
            with server as (url, pid, start):
                p50, p95, first = asyncio.run(load.in_turn(url, requests)).over(direct)
                rate = asyncio.run(load.per_second(url, crowd))
                print(f"{name:14}{p50:9.1f}{p95:9.1f}{first:11.1f}{rate:8.0f}{load.peak_mb(pid):9.0f}{start:9.1f}")


if __name__ == "__main__":
    main()
