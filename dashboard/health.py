"""What is degraded right now. Any app reports here, and the page says so.

These calls may wait for the shared cache, so keep them off the event loop.
"""

import logging
import time
from contextlib import suppress
from typing import Literal, NamedTuple, get_args

from django.core.cache import cache

log = logging.getLogger(__name__)

Part = Literal["database", "redis", "mail", "archive"]
REDIS_DOWN = "Redis is not answering. Traffic flows, but live updates pause and each worker counts its own limits."
_REPEAT_S = 30
_REMEMBER_S = 24 * 3600


class _Report(NamedTuple):
    at: float
    trouble: str


_reports: dict[Part, _Report] = {}


def degraded(part: Part, trouble: str) -> None:
    """`trouble` says what that means to a user. Anyone may read it, so it names no host."""
    now, last = time.time(), _reports.get(part, _Report(0, ""))
    if trouble == last.trouble and now - last.at < _REPEAT_S:
        return
    if trouble != last.trouble:
        log.warning("%s: %s", part, trouble or "working again")
    _reports[part] = _Report(now, trouble)
    # The cache tells the other workers, unless it is itself what is down.
    with suppress(Exception):
        cache.set(f"health:{part}", (now, trouble), _REMEMBER_S)


def working(part: Part) -> None:
    degraded(part, "")


def troubles() -> dict[Part, str]:
    """The newest word on each part, from any worker."""
    shared = {}
    with suppress(Exception):
        shared = cache.get_many([f"health:{part}" for part in get_args(Part)])
    newest = {part: max(_reports.get(part, (0, "")), shared.get(f"health:{part}", (0, ""))) for part in get_args(Part)}
    return {part: trouble for part, (_, trouble) in newest.items() if trouble}
