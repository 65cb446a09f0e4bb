"""Sends requests to a server and times them."""

import asyncio
import statistics
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
import psutil

from bench.speed.threads import Sent

THINKING_SECONDS = 0.02
"""The gap between two requests of one agent. A real one waits for its model and tools a hundred times longer."""


@dataclass
class Times:
    """Milliseconds."""

    whole: list[float] = field(default_factory=list)
    first_byte: list[float] = field(default_factory=list)

    def over(self, direct: "Times") -> tuple[float, float, float]:
        """What was added at p50, at p95, and to the first byte at p50."""
        ours, bare = (
            (statistics.median(t.whole), statistics.quantiles(t.whole, n=20)[-1], statistics.median(t.first_byte))
            for t in (self, direct)
        )
        return ours[0] - bare[0], ours[1] - bare[1], ours[2] - bare[2]


def client() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), raise_for_status=True)


async def send(http: aiohttp.ClientSession, base: str, request: Sent, times: Times) -> None:
    started = time.perf_counter()
    async with http.post(f"{base}/v1/messages", data=request.body, headers=request.headers) as response:
        first = await response.content.readany()
        first_byte = time.perf_counter()
        if b"message_stop" not in first + await response.content.read():
            raise RuntimeError("a stream was cut short")
    if request.timed:
        times.first_byte.append((first_byte - started) * 1000)
        times.whole.append((time.perf_counter() - started) * 1000)


async def in_turn(base: str, requests: Iterable[Sent], gap: float = THINKING_SECONDS) -> Times:
    times = Times()
    async with client() as http:
        for request in requests:
            await send(http, base, request, times)
            await asyncio.sleep(gap)
    return times


async def added(upstream: str, url: str, requests: list[Sent]) -> tuple[float, float, float]:
    direct = await in_turn(upstream, [sent for sent in requests if sent.timed])
    return (await in_turn(url, requests)).over(direct)


async def per_second(base: str, threads: Sequence[Sequence[Sent]]) -> float:
    """Throughput, with all the threads running at once and without a gap."""
    started = time.perf_counter()
    await asyncio.gather(*(in_turn(base, requests, gap=0) for requests in threads))
    return sum(map(len, threads)) / (time.perf_counter() - started)


def resident_mb(pid: int) -> float:
    return psutil.Process(pid).memory_info().rss / 2**20


def peak_mb(pid: int) -> float:
    """Linux only."""
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
