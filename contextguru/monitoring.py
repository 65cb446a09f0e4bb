"""`/stats` and `/metrics`."""

from collections.abc import Iterable
from dataclasses import dataclass
from io import BytesIO

from django.conf import settings
from django.core.handlers.asgi import ASGIRequest
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import Metric

from dashboard.access import is_trusted
from dashboard.redaction import redact
from proxy.dialects.spans import dumps
from proxy.engine import Engine
from proxy.relay.http import ProxyConsumer
from proxy.stats.metrics import metrics
from proxy.stats.report import Document, report


def statistics(engine: Engine) -> Document:
    totals, stash = engine.tally.totals(), engine.stash.texts
    return report(
        totals, mode=settings.CONFIG.mode, models=settings.CHEAP_MODEL, observe_queue=engine.desk.observe_queue()
    ) | {
        "refused_requests": dict(totals.refusals),
        "unaccounted_requests": engine.desk.dropped,
        "stash_live": len(stash),
        "stash_bytes": stash.currsize,
        "stash_max_bytes": stash.maxsize,
    }


class Stats(ProxyConsumer):
    async def serve(self) -> None:
        self.require("GET")
        document = statistics(self.engine)
        # A selector is a line of tool output.
        misses = document.pop("cmdfilter_selector_misses", None)
        if misses and is_trusted(ASGIRequest(self.scope, BytesIO())):
            document["cmdfilter_selector_misses"] = [miss | {"selector": redact(miss["selector"])} for miss in misses]
        await self.respond(200, dumps(document))


@dataclass(frozen=True)
class _Collected:
    families: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


class Metrics(ProxyConsumer):
    async def serve(self) -> None:
        self.require("GET")
        await self.respond(200, generate_latest(_Collected(metrics(statistics(self.engine)))), CONTENT_TYPE_LATEST)
