"""The dashboard's long-lived parts, started and stopped as one."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from django.conf import settings

from dashboard.capture.recorder import Recorder, recorder
from dashboard.coldstore.eviction import Eviction
from dashboard.live import publishing
from proxy.clock import Clock


@asynccontextmanager
async def recording(clock: Clock) -> AsyncIterator[Recorder]:
    """Enter it on the server's loop. On leaving, what is still queued is written."""
    writer, retention = recorder(), Eviction(settings.DASHBOARD, settings.COLD_STORAGE, clock)
    with publishing():
        writer.start()
        retention.start()
        try:
            yield writer
        finally:
            await asyncio.gather(asyncio.to_thread(retention.stop), asyncio.to_thread(writer.stop))
