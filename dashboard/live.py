"""The live feed: each written request as a server-sent event.

The channel layer carries only row ids. A reader fetches the rows as its own viewer, so any worker can serve any
reader, and a feed resumes across a restart.
"""

import asyncio
import io
import logging
import re
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

import msgspec
from channels.consumer import AsyncConsumer
from channels.db import database_sync_to_async
from channels.layers import get_channel_layer
from django.core.handlers.asgi import ASGIRequest
from django.db.models import Q
from django.http import HttpRequest
from ninja.errors import HttpError

from dashboard.access import Scope
from dashboard.capture.rows import stable_key
from dashboard.filters import Selection, select_accounts
from dashboard.models import Request
from dashboard.projects import hidden_fields, without
from dashboard.redaction import short
from dashboard.reports.requests import RequestRow
from dashboard.signals import batch_written
from proxy.outcome import Outcome

log = logging.getLogger(__name__)
T = TypeVar("T")

REPLAY = 256
_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


class _View(NamedTuple):
    """What a reader may see."""

    selection: Selection
    hidden: tuple[str, ...]
    """Fields that are sent empty."""


def _group(tenant: str | None) -> str:
    return "requests" if tenant is None else f"requests.{stable_key(tenant)}"


@contextmanager
def publishing() -> Iterator[None]:
    """Announces each written batch, on the running loop: the in-memory layer wakes nobody from another."""
    loop, layer = asyncio.get_running_loop(), get_channel_layer()
    assert layer is not None

    def announce(batch: list[tuple[Outcome, Request]], **_: object) -> None:
        for tenant in {None, *(row.tenant_id for _, row in batch)}:
            ids = [row.id for _, row in batch if tenant in (None, row.tenant_id)]
            sending = layer.group_send(_group(tenant), {"type": "requests.written", "ids": ids})
            asyncio.run_coroutine_threadsafe(sending, loop).add_done_callback(_note_failure)

    batch_written.connect(announce)
    try:
        yield
    finally:
        batch_written.disconnect(announce)


def _note_failure(sent: Future[None]) -> None:
    if not sent.cancelled() and (error := sent.exception()):
        log.debug("The live feed missed a batch: %s", error)


class Events(AsyncConsumer):
    """GET /api/events."""

    auth = Scope.TENANT
    keepalive_s = 20.0
    stalled_s = 10.0
    max_bytes = 16 << 20
    """daphne buffers for a stalled reader without telling us, so every feed ends here. A browser then resumes."""
    readers = 0
    base_send: Any

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        # The stock consumer hops to a thread for every message and never notices a disconnect.
        self.base_send = send
        request = ASGIRequest(scope, io.BytesIO())
        try:
            if request.method != "GET":
                raise HttpError(405, "only GET is allowed")
            last_id = _last_event_id(request)
            view = await _in_thread(lambda: self._view(request))
        except HttpError as refusal:
            await self._refuse(refusal)
            return
        async with asyncio.TaskGroup() as group:
            feeding = group.create_task(self._feed(request, view, last_id))
            leaving = group.create_task(_disconnect(receive))
            feeding.add_done_callback(lambda _: leaving.cancel())
            leaving.add_done_callback(lambda _: feeding.cancel())

    def _view(self, request: HttpRequest) -> _View:
        viewer = self.auth(request)
        tenant, team = request.GET.get("tenant", ""), request.GET.get("team", "")
        return _View(select_accounts(viewer, tenant=tenant, team=team), hidden_fields(viewer))

    async def _refuse(self, refusal: HttpError) -> None:
        headers = [(b"content-type", b"application/json")]
        await self.base_send({"type": "http.response.start", "status": refusal.status_code, "headers": headers})
        await self.base_send({"type": "http.response.body", "body": msgspec.json.encode({"error": str(refusal)})})

    async def _feed(self, request: HttpRequest, view: _View, last_id: int | None) -> None:
        layer, group = get_channel_layer(), _group(view.selection.tenant)
        assert layer is not None
        channel, clock = await layer.new_channel(), asyncio.get_running_loop().time
        try:
            await layer.group_add(group, channel)
        except Exception:
            # A browser tries again after a feed that ends, and never after an error status.
            await self.base_send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
            await self._send(b": paused until Redis answers\n\n", more=False)
            return
        Events.readers += 1
        try:
            await self.base_send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
            replayed = {} if last_id is None else await _events(view, Q(id__gt=last_id), limit=REPLAY)
            sent = await self._send(b": connected\n\n" + b"".join(replayed.values()))
            keepalive_at = clock() + self.keepalive_s
            while sent < self.max_bytes:
                ids: set[int] = set()
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(keepalive_at):
                        ids = set((await layer.receive(channel))["ids"]) - replayed.keys()
                # The viewer may have been signed out or demoted since, or the team may have changed.
                if await _in_thread(lambda: self._view(request)) != view:
                    break
                if ids:
                    sent += await self._send(b"".join((await _events(view, Q(id__in=ids))).values()))
                if clock() >= keepalive_at:
                    await layer.group_add(group, channel)
                    sent += await self._send(b": keepalive\n\n")
                    keepalive_at = clock() + self.keepalive_s
            await self._send(b"", more=False)
        except HttpError:
            await self.base_send({"type": "http.response.body"})
        except TimeoutError:
            log.info("A reader of the live feed stalled and was dropped")
        except Exception as error:
            # Redis or the database went away. A browser comes back, and resumes where it was.
            log.info("A live feed was ended: %s", type(error).__name__)
            await self.base_send({"type": "http.response.body"})
        finally:
            Events.readers -= 1
            with suppress(Exception):
                await layer.group_discard(group, channel)

    async def _send(self, body: bytes, *, more: bool = True) -> int:
        async with asyncio.timeout(self.stalled_s):
            await self.base_send({"type": "http.response.body", "body": body, "more_body": more})
        return len(body)


def _last_event_id(request: HttpRequest) -> int | None:
    given = request.headers.get("last-event-id") or request.GET.get("last_event_id")
    if given and not re.fullmatch("[0-9]{1,18}", given):
        raise HttpError(400, f"bad cursor: last_event_id={short(given)!r} is not a request id")
    return int(given) if given else None


async def _disconnect(receive: Callable[[], Awaitable[Any]]) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def _in_thread(work: Callable[[], T]) -> T:
    result: T = await database_sync_to_async(work, thread_sensitive=False)()
    return result


async def _events(view: _View, wanted: Q, *, limit: int | None = None) -> dict[int, bytes]:
    """By row id, oldest first; with a limit, the newest."""

    def shown(row: RequestRow) -> str:
        return row.model_copy(update=without(view.hidden, row.model_dump(include={*view.hidden}))).model_dump_json()

    def read() -> dict[int, bytes]:
        rows = list(view.selection.rows().filter(wanted).order_by("-id")[:limit])
        events = {row.id: shown(RequestRow.model_validate(row)) for row in reversed(rows)}
        return {row_id: f"event: request\nid: {row_id}\ndata: {data}\n\n".encode() for row_id, data in events.items()}

    return await _in_thread(read)
