"""The one place where the long-lived parts are built and joined."""

import threading
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from django.conf import settings

from contextguru.admit import LocalAdmit
from dashboard.service import recording
from proxy import tokens
from proxy.caller import Admit
from proxy.clock import Clock
from proxy.outcome import Outcome
from proxy.pricing import Prices


@dataclass(frozen=True, kw_only=True)
class Services:
    """What the routes need."""

    clock: Clock
    prices: Prices
    admit: Admit
    sinks: list[Callable[[Outcome], None]]


@asynccontextmanager
async def running() -> AsyncIterator[Services]:
    """Runs on the server's loop. Parts stop in reverse order, so a sink enters `stack` before what feeds it."""
    async with AsyncExitStack() as stack:
        clock = Clock()
        sinks: list[Callable[[Outcome], None]] = []
        stack.callback(sinks.clear)
        if settings.DASHBOARD.dashboard:
            sinks.append((await stack.enter_async_context(recording(clock))).record)
        admit = LocalAdmit(
            config=settings.CONFIG,
            proxy=settings.PROXY,
            server=settings.SERVER,
            capture_content=settings.DASHBOARD.dashboard and settings.DASHBOARD.dashboard_content,
        )
        threading.Thread(target=_warm_up, name="warm-up").start()
        yield Services(clock=clock, prices=settings.PRICES, admit=admit, sinks=sinks)


def _warm_up() -> None:
    Prices.warm_up()
    tokens.warm_up()
