"""The one application that both servers run."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, cast

from django.core.asgi import get_asgi_application

from contextguru.startup import set_up

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "contextguru.settings")
set_up()
django_application = get_asgi_application()

# ruff: noqa: E402 - models can be imported only once Django is set up.
from channels.routing import ProtocolTypeRouter, URLRouter
from django.conf import settings
from django.urls import re_path

from contextguru.monitoring.endpoints import Metrics, StatsEndpoint
from contextguru.server.finishing import finishing_posts
from contextguru.server.fixed_reply import App, FixedReply
from contextguru.server.front_proxy import Forwarded
from contextguru.server.host_check import Guard
from contextguru.server.lifespan import Lifespan
from contextguru.server.services import Services, running
from dashboard.live import Events
from proxy.relay.compact import Compact, Expand
from proxy.relay.consumer import Relay
from proxy.relay.signal import Signal
from proxy.routes.registry import ROUTES


def _relay_routes(services: Services) -> dict[str, Any]:
    return {
        rf"^{name}(?P<rest>/.*|)$": Relay.as_asgi(engine=services.engine, route=route) for name, route in ROUTES.items()
    }


def _http_routes(services: Services) -> dict[str, App]:
    """First match wins. All but the last bypass Django's middleware."""
    engine = services.engine
    routes: dict[str, Any] = _relay_routes(services) | {
        r"^stats$": StatsEndpoint.as_asgi(engine=engine, monitor=services.monitor),
        r"^metrics$": Metrics.as_asgi(engine=engine, monitor=services.monitor),
        r"^compact$": Compact.as_asgi(engine=engine),
        r"^expand$": Expand.as_asgi(engine=engine),
        r"^signal$": Signal.as_asgi(engine=engine),
        r"^healthz$": FixedReply(200, b"ok"),
        r"^readyz$": lifespan.readyz,
        r"^favicon\.ico$": FixedReply(204),
    }
    if settings.DASHBOARD.dashboard:
        routes[r"^api/events$"] = lifespan.until_draining(cast(App, Events.as_asgi()))
    return routes | {"": finishing_posts(cast(App, django_application))}


def _websocket_routes(services: Services) -> dict[str, App]:
    return _relay_routes(services) | {"": FixedReply(404)}


def _router(routes: dict[str, Any]) -> URLRouter:
    return URLRouter([re_path(pattern, app) for pattern, app in routes.items()])


@asynccontextmanager
async def _serving() -> AsyncIterator[App]:
    async with running() as services:
        yield ProtocolTypeRouter(
            {"http": _router(_http_routes(services)), "websocket": _router(_websocket_routes(services))}
        )


lifespan = Lifespan(_serving)
application = Guard(Forwarded(lifespan, settings.DEPLOYMENT), settings.SERVER, settings.DEPLOYMENT.public_url)
