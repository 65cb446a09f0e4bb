"""Runs the application under uvicorn. Importing this sets Django up."""

import asyncio
import gc
import multiprocessing
import signal
import socket
import sys
from collections.abc import Callable
from functools import partial
from types import FrameType

import uvicorn
from django.conf import settings

from contextguru.asgi import application, lifespan
from contextguru.cli.banner import print_banner
from contextguru.cli.errors import exit_on_signals
from contextguru.cli.workers import supervise
from contextguru.databases.migrate import migrate_all
from contextguru.logs import log_crashes
from proxy.errors import BadOption
from proxy.relay.network import check_certificate_files, check_outbound_proxies


class _Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started and not multiprocessing.parent_process():
            await asyncio.to_thread(print_banner)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # Ctrl-C comes from a person, who does not wait for a load balancer.
        if sig == signal.SIGINT:
            self.config.timeout_lame_duck = 0
        super().handle_exit(sig, frame)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        lifespan.drain(after=self.config.timeout_lame_duck)
        await super().shutdown(sockets)


def _upstream_urls() -> list[str]:
    hosted = [each.base_url for named in settings.UPSTREAMS.by_provider.values() for each in named.values()]
    cheap = [settings.CHEAP_MODEL.base_url] if settings.CHEAP_MODEL.cheap_model else []
    return [*(hosted or filter(None, settings.SERVER.base_urls.values())), *cheap]


def _check_tracing() -> None:
    """Here a fault is one line, and not a traceback from each worker."""
    if not settings.DEPLOYMENT.trace_requests:
        return
    try:
        from contextguru.monitoring.spans import exporter

        if chosen := exporter():
            chosen.shutdown()
    except ModuleNotFoundError:
        raise BadOption("--trace-requests needs more packages: install 'context-guru[otel]'") from None
    except ValueError:
        raise BadOption("--trace-requests: an OTEL_EXPORTER_OTLP_* variable cannot be read") from None


def run(listener: socket.socket, prepare: Callable[[], None]) -> None:
    log_crashes()
    check_certificate_files()
    check_outbound_proxies(_upstream_urls())
    _check_tracing()
    migrate_all()
    _freeze_heap()
    prepare()
    if (count := settings.DEPLOYMENT.workers) == 1:
        _serve(listener)
    else:
        print_banner()
        supervise(count, partial(_serve_as_worker, listener), listener)


def _freeze_heap() -> None:
    """A full collection would walk every module's objects in the middle of some request."""
    gc.freeze()
    gc.set_threshold(5000)
    gc.enable()


def _serve_as_worker(listener: socket.socket) -> None:
    log_crashes()
    exit_on_signals()
    _freeze_heap()
    _serve(listener)


def _serve(listener: socket.socket) -> None:
    config = uvicorn.Config(
        application,
        interface="asgi3",
        lifespan="on",
        workers=1,
        log_config=None,
        access_log=False,
        # The upstream's own Server and Date are relayed.
        server_header=False,
        date_header=False,
        # Loopback is trusted, so no header may claim to be it.
        proxy_headers=False,
        # Longer than clients keep an idle connection, so that none is closed under a request.
        timeout_keep_alive=650,
        timeout_lame_duck=settings.DEPLOYMENT.shutdown_delay_seconds,
        timeout_graceful_shutdown=round(settings.SERVER.shutdown_timeout),
    )
    # A request passes between threads several times, and at each it may wait this long for a busy one.
    sys.setswitchinterval(0.0005)
    _Server(config).run([listener])
