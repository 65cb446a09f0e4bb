"""`/stats` and `/metrics`."""

import asyncio
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from typing import get_args

from django.conf import settings
from django.core.handlers.asgi import ASGIRequest
from django.db import Error, connections
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import Metric
from pydantic import SecretStr

from contextguru.monitoring.stored_series import StoredSeries
from contextguru.monitoring.worker_counts import SharedCounts, WorkerCounts, own_counts
from dashboard import health
from dashboard.access import is_trusted
from dashboard.adapt.in_force import server_config
from dashboard.redaction import redact
from proxy.dialects.spans import dumps
from proxy.errors import Refused
from proxy.relay.engine import Engine
from proxy.relay.http import ProxyConsumer
from proxy.stats.metrics import family, metrics
from proxy.stats.report import Document, report

log = logging.getLogger(__name__)


class Monitor:
    """Its methods wait for Redis and the database."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._stored = engine, StoredSeries()
        url = settings.DEPLOYMENT.redis_url
        self.shared = SharedCounts(url.get_secret_value(), partial(own_counts, engine)) if url else None

    def statistics(self) -> Document:
        own = own_counts(self._engine)
        if counts := self._counts():
            counts.traffic.selector_misses = own.traffic.selector_misses
            return self._document(counts)
        return self._document(own) | {"this_worker_only": True}

    def exposition(self) -> bytes:
        """What cannot be read is left out: one worker's share would look like a counter that was reset."""
        counts = self._counts()
        families = list(metrics(self._document(counts))) if counts else []
        troubles = set(health.troubles())
        if settings.DASHBOARD.dashboard:
            try:
                stored = self._stored.read()
                families += [*stored.families, *(_recorded(counts, stored.labels) if counts else ())]
            except Error as error:
                log.debug("The stored series were left out: %s", error)
                troubles.add("database")
            finally:
                connections.close_all()
        parts = [((part,), part in troubles) for part in get_args(health.Part)]
        families.append(family("degraded", "1 while a part is not working.", ("part",), parts, gauge=True))
        return generate_latest(_Collected(families))

    def _counts(self) -> WorkerCounts | None:
        return self.shared.exchange() if self.shared else own_counts(self._engine)

    def _document(self, counts: WorkerCounts) -> Document:
        engine, totals, stash = self._engine, counts.traffic, self._engine.stash.texts
        document = report(
            totals,
            mode=server_config().mode,
            models=settings.CHEAP_MODEL,
            observe_queue=engine.accounting.observe_queue(),
        ) | {
            "refused_requests": dict(totals.refusals),
            "unaccounted_requests": counts.events["unaccounted"],
            "stash_live": len(stash),
            "stash_bytes": stash.currsize,
            "stash_max_bytes": stash.maxsize,
        }
        keeper = engine.keepalive and engine.keepalive.keeper
        if keeper and (keeper.in_use or server_config().cache.keepalive or any(counts.keepalive.values())):
            document["keepalive"] = {**keeper.statistics(), **counts.keepalive}
        return document


def _recorded(counts: WorkerCounts, labels: dict[str, str]) -> Iterator[Metric]:
    events = [((name,), counts.events[name]) for name in ("captured", "written", "dropped")]
    yield family("dash_events", "Requests handed to the dashboard's recorder.", ("disposition",), events)
    if labels:
        refusals = [
            ((tenant, labels[tenant], reason), count)
            for tenant, reasons in counts.traffic.tenant_refusals.items()
            for reason, count in reasons.items()
            if tenant in labels
        ]
        yield family("tenant_refused_requests", "Requests that were refused.", ("tenant", "label", "reason"), refusals)


@dataclass(frozen=True)
class _Collected:
    families: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


def _require_operator(consumer: ProxyConsumer, token: SecretStr | None = None) -> None:
    """A hosted service's counters cover every account."""
    if not settings.HOSTED.upstreams or is_trusted(ASGIRequest(consumer.scope, BytesIO())):
        return
    offered = consumer.headers.get("authorization", "")
    if not (token and constant_time_compare(offered, f"Bearer {token.get_secret_value()}")):
        raise Refused(403, "forbidden", "Only this machine may read this; /metrics also takes METRICS_TOKEN.")


class StatsEndpoint(ProxyConsumer):
    monitor: Monitor

    async def serve(self) -> None:
        self.require("GET")
        _require_operator(self)
        document = await asyncio.to_thread(self.monitor.statistics)
        # A selector is a line of tool output.
        misses = document.pop("cmdfilter_selector_misses", None)
        if misses and is_trusted(ASGIRequest(self.scope, BytesIO())):
            document["cmdfilter_selector_misses"] = [miss | {"selector": redact(miss["selector"])} for miss in misses]
        await self.respond(200, dumps(document))


class Metrics(ProxyConsumer):
    monitor: Monitor

    async def serve(self) -> None:
        self.require("GET")
        _require_operator(self, settings.HOSTED.metrics_token)
        await self.respond(200, await asyncio.to_thread(self.monitor.exposition), CONTENT_TYPE_LATEST)
