"""What a request costs a worker when many engineers work at once, each with tools and instructions of their own.

uv run python -m bench.speed.crowd [--threads 30 300] [--kilobytes 400] [--preset conservative] [--model MODEL]
"""

import argparse
import asyncio
import itertools
import json
import statistics
import uuid
from collections.abc import Iterator

import aiohttp
import psutil

from bench.simulator.clients.claude_code import ClaudeCode
from bench.simulator.exchange import encode
from bench.simulator.replies import Json
from bench.simulator.stories.declarations import instructions
from bench.speed import load
from bench.speed.mock_upstream import mock_upstream
from bench.speed.servers import ours
from bench.speed.threads import Sent, story
from proxy.presets import DEFAULT_PRESET

_ROUNDS, _TIMED_REQUESTS = 3, 300


def _own(message: Json, name: str) -> Json:
    """No two engineers have a message in common."""
    copy: Json = json.loads(json.dumps(message).replace('"toolu_', f'"toolu_{name}'))
    for block in copy["content"] if isinstance(copy["content"], list) else ():
        if isinstance(block.get("content"), str):
            block["content"] += f"\n{name}"
    return copy


def engineer(size: int, model: str) -> Iterator[Sent]:
    """Its opening, then every request from `size` bytes on."""
    name = uuid.uuid4().hex[:8]
    tools = [*story(0).tools, ClaudeCode.declare(f"mcp__team_{name}__deploy", "Deploys.", {"type": "object"})]
    client = ClaudeCode(model=model, system=f"{instructions() * 6}\n# Environment\n/work/{name}", tools=tools)
    notes = f"<system-reminder>\n# claudeMd\n{instructions().replace('project', name) * 2}</system-reminder>"
    client.messages.append({"role": "user", "content": [{"type": "text", "text": notes}]})
    yield Sent(body := encode(client.body()), client.headers(), False)
    grown = len(body)
    for message in itertools.chain.from_iterable(story(number).messages for number in itertools.count()):
        if message["role"] == "assistant" and grown >= size:
            yield Sent(encode(client.body()), client.headers(), True)
        client.messages.append(_own(message, name))
        grown += len(encode(message))


async def _rounds(url: str, engineers: list[Iterator[Sent]], count: int) -> load.Times:
    """Returns once all are on the dashboard, so that its work is in the CPU time."""
    times = load.Times()
    async with load.client() as http:
        before = await _recorded(http, url)
        for each in engineers * count:
            await load.send(http, url, next(each), times)
            await asyncio.sleep(load.THINKING_SECONDS)
        while await _recorded(http, url) < before + len(engineers) * count:
            await asyncio.sleep(0.5)
    return times


async def _recorded(http: aiohttp.ClientSession, url: str) -> int:
    async with http.get(url.removesuffix("/anthropic") + "/api/capture") as response:
        return int((await response.json())["capture"]["written"])


async def trial(upstream: str, threads: int, size: int, preset: str, model: str) -> str:
    # All grow by the same number of turns, so that few threads do not end up longer than many.
    with ours(upstream, "--preset", preset, "--cache-strategy", "adaptive") as (url, pid, _):
        seconds, whole = 0.0, list[float]()
        while len(whole) < _TIMED_REQUESTS:
            engineers = [engineer(size, model) for _ in range(threads)]
            await _rounds(url, engineers, _ROUNDS)
            seconds -= sum(psutil.Process(pid).cpu_times()[:2])
            whole += (await _rounds(url, engineers, _ROUNDS)).whole
            seconds += sum(psutil.Process(pid).cpu_times()[:2])
        return (
            f"{threads} threads: {1000 * seconds / len(whole):.1f} ms of CPU a request, "
            f"{statistics.median(whole):.1f} ms from end to end at p50, {load.peak_mb(pid):.0f} MB at the peak"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[30, 300])
    parser.add_argument("--kilobytes", type=int, default=400)
    parser.add_argument("--preset", default=DEFAULT_PRESET)
    parser.add_argument("--model", default="claude-opus-5-5")
    asked = parser.parse_args()
    with mock_upstream() as upstream:
        for threads in asked.threads:
            print(asyncio.run(trial(upstream, threads, asked.kilobytes * 1000, asked.preset, asked.model)), flush=True)


if __name__ == "__main__":
    main()
