"""Keeps several worker processes serving one socket. uvicorn's own supervisor cannot run our `Server`."""

import logging
import multiprocessing
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

log = logging.getLogger(__name__)

_RESTART_AFTER_S = 1


def supervise(count: int, work: Callable[[], None], listener: socket.socket) -> None:
    """Replaces any worker that ends. Returns only by an exception, such as a signal's, once all have finished."""
    workers: list[BaseProcess] = []
    try:
        while True:
            while len(workers) < count:
                worker = multiprocessing.get_context("spawn").Process(target=_work_for_parent, args=[work])
                worker.start()
                workers.append(worker)
            wait([each.sentinel for each in workers])
            time.sleep(_RESTART_AFTER_S)
            for ended in [each for each in workers if not each.is_alive()]:
                log.warning("Worker %s ended with status %s; starting another", ended.pid, ended.exitcode)
                workers.remove(ended)
    finally:
        # Left open here, it would take connections that no worker accepts, for as long as a stream lasts.
        listener.close()
        for each in workers:
            each.terminate()
        for each in workers:
            each.join()


def _work_for_parent(work: Callable[[], None]) -> None:
    parent = multiprocessing.parent_process()
    assert parent

    def follow() -> None:
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)

    # A worker that outlived a killed parent would hold the port for ever.
    threading.Thread(target=follow, name="follow-parent", daemon=True).start()
    work()
