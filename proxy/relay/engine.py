"""The long-lived parts of the request path, joined."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, closing, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, TypeVar
from urllib.parse import quote

from cachetools import TTLCache

from proxy.accounting.background import BackgroundBills
from proxy.accounting.queue import AccountingQueue
from proxy.caller import Admit
from proxy.cheap_model import CheapModelOptions
from proxy.clock import Clock
from proxy.components.base import Model
from proxy.dialects.conversation import Conversation
from proxy.keepalive import hold_registry
from proxy.keepalive.driver import KeepAlive
from proxy.ledger.database import DatabaseStore
from proxy.ledger.expiry import expire
from proxy.ledger.ledger import Ledger
from proxy.ledger.store import LedgerUnavailable
from proxy.options import ProxyOptions
from proxy.outcome import Sink
from proxy.pipeline.editor import Editor
from proxy.pipeline.pipeline import Pipeline
from proxy.pipeline.request import Request
from proxy.pipeline.stash import Stash
from proxy.pricing import Prices
from proxy.relay.models import Incoming, Models
from proxy.relay.pings import post_ping
from proxy.relay.upstream import UpstreamClient
from proxy.stats.tally import Tally

Result = TypeVar("Result")

# `/compact` holds its thread while a component waits for a model. Threads start only when none is free.
_THREADS = 64
_SAVE_HELD_SECONDS = 2
_FIRST_EXPIRY_SECONDS, _EXPIRY_SECONDS = 60, 6 * 3600
_EXPIRY_PAUSE_SECONDS = 0.05
"""SQLite has no queue of writers: a commit that waits tries again, and must then find the file free."""


@dataclass(frozen=True, kw_only=True)
class Engine:
    admit: Admit
    pipeline: Pipeline
    stash: Stash
    upstreams: UpstreamClient
    accounting: AccountingQueue
    tally: Tally
    threads: ThreadPoolExecutor
    background: BackgroundBills
    keepalive: KeepAlive | None = None
    tracer: Sink | None = None
    """Unlike the other sinks it also gets the requests that we refuse, from the event loop."""
    refusing_usage: TTLCache[tuple[str, str], bool] = field(default_factory=lambda: TTLCache(1024, ttl=3600))
    """Each URL and model that refused a request only because we had asked for its usage."""
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)

    def release(self, tenant: str, *, forget: bool = False) -> None:
        """Drops the requests held for a tenant's pings; with `forget`, all else in memory too. From any thread."""
        asyncio.run_coroutine_threadsafe(hold_registry.arelease(tenant), self.loop)
        if forget:
            self.pipeline.ledger.forget(tenant)
            self.stash.forget(tenant)

    async def off_loop(self, call: Callable[..., Result], *arguments: Any) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self.threads, call, *arguments)


@asynccontextmanager
async def running_engine(
    *,
    options: ProxyOptions,
    cheap_model: CheapModelOptions,
    prices: Prices,
    clock: Clock,
    admit: Admit,
    sinks: Sequence[Sink],
    tracer: Sink | None = None,
) -> AsyncIterator[Engine]:
    async with AsyncExitStack() as stack:
        tally, store, stash = Tally(), DatabaseStore(), Stash(clock)
        accounting = stack.enter_context(
            AccountingQueue(prices, store, [tally.record, *sinks, *filter(None, [tracer])])
        )
        models = stack.enter_context(closing(Models(options=cheap_model, prices=prices)))
        upstreams = await stack.enter_async_context(aclosing(UpstreamClient(silence=options.upstream_header_timeout)))
        threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="off-loop")
        stack.callback(threads.shutdown, wait=False)
        pipeline = Pipeline(
            ledger=Ledger(
                store, retention=options.session_state_retention, memory_bytes=options.thread_memory_bytes // 8
            ),
            editor=Editor(prices=prices, store=store, pick_model=partial(_pick, models)),
            book_late_call=accounting.book_late_call,
            clock=clock,
            stash=stash,
            inject_expand=options.inject_expand,
            memory_bytes=options.thread_memory_bytes * 7 // 8,
        )
        keepalive = None
        # Pings cost money, so none is sent unless something records it.
        if sinks and options.context_guru_keepalive:
            keepalive = KeepAlive(
                clock=clock,
                prices=prices,
                store=store,
                post=partial(post_ping, upstreams),
                book=accounting.publish,
                more_models=options.context_guru_keepalive_models,
            )
            await stack.enter_async_context(keepalive.running())
        engine = Engine(
            admit=admit,
            pipeline=pipeline,
            stash=stash,
            upstreams=upstreams,
            accounting=accounting,
            tally=tally,
            threads=threads,
            background=BackgroundBills(prices=prices, store=store, book=accounting.publish),
            keepalive=keepalive,
            tracer=tracer,
        )
        stack.callback(asyncio.create_task(_expire_threads(engine, clock, options.session_state_retention)).cancel)
        stack.callback(asyncio.create_task(_save_held_records(engine)).cancel)
        yield engine


def _pick(
    models: Models,
    request: Request,
    conversation: Conversation,
    source: Literal["incoming", "config"],
    name: str | None,
) -> Model | None:
    if source == "incoming" and not request.url:
        return None
    # Azure's older API takes no call without its version.
    url = request.url + (f"?api-version={quote(version)}" if (version := request.query.get("api-version")) else "")
    incoming = Incoming(
        request.route, request.dialect.name, url, request.forwarded, conversation.asked_model, conversation.model
    )
    return models.pick(source, name, incoming=incoming, may_use_cheap_model=request.caller.may_use_cheap_model)


async def _save_held_records(engine: Engine) -> None:
    ledger = engine.pipeline.ledger
    while True:
        await asyncio.sleep(_SAVE_HELD_SECONDS)
        if ledger.has_held:
            with suppress(LedgerUnavailable):
                await engine.off_loop(ledger.save_held)


async def _expire_threads(engine: Engine, clock: Clock, retention: float) -> None:
    now = clock.never_ahead()
    await asyncio.sleep(_FIRST_EXPIRY_SECONDS)
    while True:
        with suppress(LedgerUnavailable):
            steps = expire(now(), retention)
            while await engine.off_loop(next, steps, None) is not None:
                await asyncio.sleep(_EXPIRY_PAUSE_SECONDS)
        await asyncio.sleep(_EXPIRY_SECONDS)
