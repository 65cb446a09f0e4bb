"""How any worker learns of a hold and reaches its holder: states in Django's cache, orders over the channel layer."""

import asyncio
import hashlib
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec
from asgiref.sync import async_to_sync
from channels.layers import get_channel_layer
from django.core.cache import cache

from proxy.cachemodel.gaps import HORIZON
from proxy.keepalive.pings import TIMEOUT_SECONDS
from proxy.keepalive.state import HoldState, Pinged, PingRefused, ThreadKey

GROUP = "keepalive"
"""Every worker's keep-alive listens here."""
HEARTBEAT_SECONDS = 5
_STATE_SECONDS = HORIZON + 3600


def layer() -> Any:
    return get_channel_layer()


def _name(*parts: str) -> str:
    return f"hold:{hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]}"


def beat(worker: str) -> None:
    cache.set(_name(worker), True, 4 * HEARTBEAT_SECONDS)


def post(state: HoldState) -> str:
    """Returns the other worker that had the thread until now, if one did."""
    name = _name(*state.key)
    before = msgspec.json.decode(raw, type=HoldState) if (raw := cache.get(name)) else state
    if before.sent_at > state.sent_at:
        return ""
    cache.set(name, msgspec.json.encode(state), _STATE_SECONDS)
    return before.worker if before.worker != state.worker else ""


def _read(names: list[str]) -> dict[str, Any]:
    with suppress(Exception):
        return cache.get_many(names)
    return {}


def states(keys: Iterable[ThreadKey]) -> dict[ThreadKey, HoldState]:
    """A hold dies with its worker. While Redis is down none is known."""
    found = [msgspec.json.decode(raw, type=HoldState) for raw in _read([_name(*key) for key in keys]).values()]
    alive = _read([_name(state.worker) for state in found])
    return {
        state.key: state
        if _name(state.worker) in alive
        else HoldState(key=state.key, sent_at=state.sent_at, warm_until=state.warm_until)
        for state in found
    }


async def manual_ping(state: HoldState) -> Pinged:
    """Has the holder send a ping now. Raises `PingRefused`."""
    reply_to = await layer().new_channel()
    try:
        await layer().send(state.worker, {"type": "manual_ping", "key": list(state.key), "reply_to": reply_to})
        async with asyncio.timeout(TIMEOUT_SECONDS + HEARTBEAT_SECONDS):
            reply = await layer().receive(reply_to)
    except Exception:
        raise PingRefused(504, "the worker that holds this thread did not answer") from None
    if "refused" in reply:
        raise PingRefused(*reply["refused"])
    return msgspec.convert(reply["pinged"], Pinged)


async def arelease(tenant: str, session: str | None = None, run: str | None = None) -> None:
    await layer().group_send(GROUP, {"type": "release", "tenant": tenant, "session": session, "run": run})


def release(tenant: str, session: str | None = None) -> None:
    """Has every worker wipe what it holds for a tenant: on an opt-out, or when a token is revoked."""
    async_to_sync(arelease)(tenant, session)
