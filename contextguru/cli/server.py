"""Runs the application under uvicorn. Importing this sets Django up."""

import gc
import socket
from collections.abc import Callable

import uvicorn
from django.conf import settings

from contextguru.asgi import application, lifespan
from contextguru.cli.banner import print_banner
from contextguru.logs import log_crashes
from contextguru.migrate import migrate_all


class _Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started:
            print_banner()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        lifespan.drain()
        await super().shutdown(sockets)


def run(listener: socket.socket, prepare: Callable[[], None]) -> None:
    log_crashes()
    migrate_all()
    prepare()
    config = uvicorn.Config(
        application,
        interface="asgi3",
        lifespan="on",
        log_config=None,
        access_log=False,
        # The upstream's own Server and Date are relayed.
        server_header=False,
        date_header=False,
        # Loopback is trusted, so no header may claim to be it.
        proxy_headers=False,
        # Longer than clients keep an idle connection, so that none is closed under a request.
        timeout_keep_alive=650,
        timeout_graceful_shutdown=round(settings.SERVER.shutdown_timeout),
    )
    # A full collection would walk every module's objects in the middle of some request.
    gc.freeze()
    _Server(config).run([listener])
