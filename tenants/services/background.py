"""Mail that an answer does not wait for."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from django.db import connections

from proxy.errors import Refused

log = logging.getLogger(__name__)
_threads = ThreadPoolExecutor(2, thread_name_prefix="mail")


def later(work: Callable[[], object]) -> None:
    def run() -> None:
        try:
            work()
        except Refused as refusal:
            log.warning("A mail was not sent: %s", refusal)
        except Exception:
            log.exception("A mail was not sent")
        finally:
            connections.close_all()

    _threads.submit(run)
