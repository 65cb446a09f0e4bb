"""`/stats` and `/metrics`."""

from collections.abc import Iterable
from dataclasses import dataclass
from io import BytesIO

from django.conf import settings
from django.core.handlers.asgi import ASGIRequest
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import Metric
from pydantic import SecretStr

from dashboard.access import is_trusted
from dashboard.redaction import redact
from proxy.dialects.spans import dumps
from proxy.engine import Engine
from proxy.errors import Refused
from proxy.relay.http import ProxyConsumer
from proxy.stats.metrics import metrics
from proxy.stats.report import Document, report


def statistics(engine: Engine) -> Document:
    totals, stash = engine.tally.totals(), engine.stash.texts
    keeper = engine.keepalive and engine.keepalive.keeper
    return report(
        totals, mode=settings.CONFIG.mode, models=settings.CHEAP_MODEL, observe_queue=engine.desk.observe_queue()
    ) | {
        "refused_requests": dict(totals.refusals),
        "unaccounted_requests": engine.desk.dropped,
        "stash_live": len(stash),
        "stash_bytes": stash.currsize,
        "stash_max_bytes": stash.maxsize,
        **({"keepalive": keeper.statistics()} if keeper and (keeper.in_use or settings.CONFIG.cache.keepalive) else {}),
    }


def _require_operator(consumer: ProxyConsumer, token: SecretStr | None = None) -> None:
    """A hosted service's counters cover every account."""
    if not settings.HOSTED.upstreams or is_trusted(ASGIRequest(consumer.scope, BytesIO())):
        return
    offered = consumer.headers.get("authorization", "")
    if not (token and constant_time_compare(offered, f"Bearer {token.get_secret_value()}")):
        raise Refused(403, "forbidden", "Only this machine may read this; /metrics also takes METRICS_TOKEN.")


class Stats(ProxyConsumer):
    async def serve(self) -> None:
        self.require("GET")
        _require_operator(self)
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
        _require_operator(self, settings.HOSTED.metrics_token)
        await self.respond(200, generate_latest(_Collected(metrics(statistics(self.engine)))), CONTENT_TYPE_LATEST)
