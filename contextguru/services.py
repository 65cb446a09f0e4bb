"""The one place where the long-lived parts are built and joined."""

import threading
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from django.conf import settings

from contextguru.admit import LocalAdmit
from dashboard.reports.server import queues
from dashboard.service import recording
from proxy import tokens
from proxy.clock import Clock
from proxy.engine import Engine, running_engine
from proxy.outcome import Sink
from proxy.pricing import Prices


@dataclass(frozen=True, kw_only=True)
class Services:
    """What the routes need."""

    clock: Clock
    prices: Prices
    engine: Engine


@asynccontextmanager
async def running() -> AsyncIterator[Services]:
    """Runs on the server's loop. Parts stop in reverse order, so a sink enters `stack` before what feeds it."""
    async with AsyncExitStack() as stack:
        clock = Clock()
        sinks: list[Sink] = []
        if settings.DASHBOARD.dashboard:
            sinks.append((await stack.enter_async_context(recording(clock))).record)
        admit = LocalAdmit(
            config=settings.CONFIG,
            proxy=settings.PROXY,
            server=settings.SERVER,
            capture_content=settings.DASHBOARD.dashboard and settings.DASHBOARD.dashboard_content,
        )
        engine = await stack.enter_async_context(
            running_engine(
                options=settings.PROXY,
                cheap_model=settings.CHEAP_MODEL,
                store_config=settings.CONFIG.store,
                prices=settings.PRICES,
                clock=clock,
                admit=admit,
                sinks=sinks,
            )
        )
        queues["observe"] = engine.desk.observe_queue
        threading.Thread(target=_warm_up, name="warm-up").start()
        yield Services(clock=clock, prices=settings.PRICES, engine=engine)


def _warm_up() -> None:
    Prices.warm_up()
    tokens.warm_up()
