"""`manage.py runserver`: the same application as `context-guru-proxy`, under daphne and Django's reloader."""

import asyncio
import os
import sys
from typing import Any

from daphne.management.commands.runserver import Command as DaphneCommand
from daphne.server import Server as DaphneServer
from django.conf import settings
from twisted.internet.defer import Deferred
from twisted.internet.threads import deferToThread

from contextguru.cli.banner import print_banner
from contextguru.cli.serve import listen
from contextguru.logs import log_crashes
from contextguru.options import Address


class Server(DaphneServer):  # type: ignore[misc]
    def listen_success(self, port: object) -> None:
        super().listen_success(port)
        deferToThread(print_banner)

    def kill_all_applications(self) -> Any:
        """daphne sends no lifespan events, and the parts have records to flush."""
        from contextguru.asgi import lifespan

        stopped = super().kill_all_applications()
        return stopped.addBoth(lambda _: Deferred.fromFuture(asyncio.ensure_future(lifespan.stop())))


class Command(DaphneCommand):  # type: ignore[misc]
    help = "Serves the proxy and the dashboard for development. Options come from the environment."
    server_cls = Server
    default_addr = settings.SERVER.listen.host
    default_port = str(settings.SERVER.listen.port)

    def run(self, **options: Any) -> None:
        address = Address(self.addr, int(self.port))
        if address != settings.SERVER.listen and os.environ.get("LISTEN_ADDR") != str(address):
            # The settings must be made for this address. The reloader starts a new process anyway.
            os.environ["LISTEN_ADDR"] = str(address)
            if not options["use_reloader"]:
                os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
        # daphne reports a taken port and then exits as if all were well.
        listen(address).close()
        log_crashes()
        super().run(**options)
