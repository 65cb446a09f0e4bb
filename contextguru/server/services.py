"""The one place where the long-lived parts are built and joined."""

import asyncio
import logging
import signal
import threading
import time
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from django.conf import settings

from bench.harness.ingest import ingest_at_start
from contextguru.agent_setup.registry import Registry
from contextguru.monitoring.endpoints import Monitor
from contextguru.server.idle_exit import IdleExit
from contextguru.server.local_admit import LocalAdmit
from dashboard.adapt.in_force import server_choices, server_config
from dashboard.cache.idle import PastPauses
from dashboard.reports.server import queues
from dashboard.service import recording
from dashboard.toolfilter import store as toolfilter
from proxy import tokens
from proxy.caller import LOCAL_TENANT, Admit, Caller, RequestHead
from proxy.choices import resolve
from proxy.clock import Clock
from proxy.levers.registry import components
from proxy.outcome import Sink
from proxy.pricing import Prices
from proxy.relay.engine import Engine, running_engine
from proxy.relay.network import ssl_context

if TYPE_CHECKING:
    from tenants.traffic.service import Hosting


@dataclass(frozen=True, kw_only=True)
class Services:
    """What the routes need."""

    clock: Clock
    prices: Prices
    engine: Engine
    monitor: Monitor


@asynccontextmanager
async def running() -> AsyncIterator[Services]:
    """Runs on the server's loop. Parts stop in reverse order, so a sink enters `stack` before what feeds it."""
    async with AsyncExitStack() as stack:
        clock = Clock()
        sinks: list[Sink] = []
        hosting = stack.enter_context(_hosting()) if settings.HOSTED.upstreams else None
        admit = _admitting(hosting, clock)
        if settings.SERVER.idle_exit:
            idle = IdleExit(settings.SERVER.idle_exit, clock)
            admit, sinks = idle.watching(admit), [idle.record]
            stack.callback(asyncio.create_task(idle.wait(partial(signal.raise_signal, signal.SIGTERM))).cancel)
        await stack.enter_async_context(toolfilter.mirroring())
        if settings.DASHBOARD.dashboard:
            await asyncio.to_thread(ingest_at_start)
            sinks.append((await stack.enter_async_context(recording(clock))).record)
        elif server_config().cache.keepalive:
            logging.getLogger(__name__).warning("The cache strategy sends no pings without --dashboard to book them.")
        tracer = stack.enter_context(_tracing()) if settings.DEPLOYMENT.trace_requests else None
        engine = await stack.enter_async_context(
            running_engine(
                options=settings.PROXY,
                cheap_model=settings.CHEAP_MODEL,
                prices=settings.PRICES,
                clock=clock,
                admit=admit,
                sinks=sinks,
                tracer=tracer,
            )
        )
        if hosting:
            stack.enter_context(hosting.serving(engine))
        monitor = Monitor(engine)
        if monitor.shared:
            engine.stash.share(engine.pipeline.ledger.salt)
            await stack.enter_async_context(monitor.shared.sharing())
        if settings.DASHBOARD.dashboard and not hosting:
            Registry(settings.PROXY.data_dir).announce()
        queues["accounting"] = engine.accounting.counts
        queues["observe"] = engine.accounting.observe_queue
        threading.Thread(target=_warm_up, name="warm-up").start()
        yield Services(clock=clock, prices=settings.PRICES, engine=engine, monitor=monitor)


def _admitting(hosting: "Hosting | None", clock: Clock) -> Admit:
    identify = hosting.admit if hosting else LocalAdmit(settings.SERVER)
    pauses = PastPauses(clock)
    if settings.DASHBOARD.dashboard and not hosting:
        # Read ahead, since a thread's lifetime is chosen on its first request.
        pauses.of(LOCAL_TENANT)

    @asynccontextmanager
    async def admit(head: RequestHead) -> AsyncIterator[Caller]:
        async with identify(head) as (account, upstream):
            tools = toolfilter.mirror.lists.get(account.tenant, ())
            caller = resolve(server_choices(), account, upstream=upstream, listed_tools=tools, now=time.time())
            if hosting and (why := hosting.budgets.why_stopped(account.tenant)):
                caller = replace(caller, over_budget=why)
            learns = settings.DASHBOARD.dashboard and caller.config.cache.policy == "adaptive"
            yield replace(caller, idle_gaps=pauses.of(account.tenant)) if learns else caller

    return admit


def _hosting() -> "AbstractContextManager[Hosting]":
    # Its models exist only in a hosted service.
    from tenants.traffic.service import hosting

    return hosting()


def _tracing() -> AbstractContextManager[Sink | None]:
    # Its packages are an extra.
    from contextguru.monitoring.spans import tracing

    return tracing()


def _warm_up() -> None:
    ssl_context()
    components()
    Prices.warm_up()
    tokens.warm_up()
