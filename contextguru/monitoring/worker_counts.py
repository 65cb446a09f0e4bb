"""The counters behind `/stats` and `/metrics`, added up over every worker.

Each worker adds what it has counted since last time to one Redis hash, so no total falls when a worker ends.
"""

import asyncio
import json
import logging
import threading
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, is_dataclass
from typing import Any

from dashboard import health
from dashboard.capture.recorder import recorder
from proxy.relay.engine import Engine
from proxy.stats.tally import RunningTotals

log = logging.getLogger(__name__)

Path = tuple[str, ...]
_HASH = "cg:counters"
_SHARE_EVERY_S = 1


@dataclass
class WorkerCounts:
    traffic: RunningTotals = field(default_factory=RunningTotals)
    events: Counter[str] = field(default_factory=Counter)
    """What became of outcomes: `unaccounted`, and the recorder's `captured`, `written` and `dropped`."""
    keepalive: dict[str, float] = field(default_factory=dict)


def own_counts(engine: Engine) -> WorkerCounts:
    recorded = recorder().counters
    events = {name: getattr(recorded, name) for name in ("captured", "written", "dropped")}
    pings = engine.keepalive.keeper.statistics() if engine.keepalive else {}
    pings.pop("live_sessions", None)
    return WorkerCounts(
        engine.tally.totals(), Counter(events | {"unaccounted": engine.accounting.counts()["unaccounted"]}), pings
    )


def _flatten(node: Any, path: Path = ()) -> Iterator[tuple[Path, float]]:
    if not (is_dataclass(node) or isinstance(node, Mapping)):
        yield path, node
    # A selector is a line of a user's tool output.
    elif path != ("traffic", "selector_misses"):
        for name, child in (node if isinstance(node, Mapping) else vars(node)).items():
            yield from _flatten(child, (*path, name))


def _unflatten(figures: Mapping[Path, float]) -> WorkerCounts:
    counts = WorkerCounts()
    for (*path, name), figure in figures.items():
        node: Any = counts
        for step in path:
            # A newer version, running beside this one, may count more.
            node = node[step] if isinstance(node, Mapping) else getattr(node, step, None)
        if node is not None:
            node[name] = int(figure) if figure.is_integer() else figure
    return counts


class SharedCounts:
    """Its methods wait for Redis."""

    def __init__(self, url: str, own: Callable[[], WorkerCounts]) -> None:
        from redis import Redis

        self._redis: Any = Redis.from_url(url, socket_connect_timeout=1, socket_timeout=1)
        self._own = own
        self._shared: dict[Path, float] = {}
        self._lock = threading.Lock()

    def exchange(self) -> WorkerCounts | None:
        """Adds this worker's news, and returns everyone's counts. None if Redis is down."""
        from redis import RedisError

        with self._lock:
            figures = dict(_flatten(self._own()))
            try:
                with self._redis.pipeline() as transaction:
                    for path, figure in figures.items():
                        if figure != self._shared.get(path):
                            transaction.hincrbyfloat(_HASH, json.dumps(path), figure - self._shared.get(path, 0.0))
                    *_, found = transaction.hgetall(_HASH).execute()
            except RedisError as error:
                log.debug("The counters were not shared: %s", error)
                health.degraded("redis", health.REDIS_DOWN)
                return None
            self._shared = figures
        health.working("redis")
        return _unflatten({tuple(json.loads(path)): float(figure) for path, figure in found.items()})

    @asynccontextmanager
    async def sharing(self) -> AsyncIterator[None]:
        async def share() -> None:
            while True:
                await asyncio.to_thread(self.exchange)
                await asyncio.sleep(_SHARE_EVERY_S)

        task = asyncio.create_task(share())
        try:
            yield
        finally:
            task.cancel()
            await asyncio.to_thread(self.exchange)
