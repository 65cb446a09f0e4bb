"""How a command ends early."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from proxy.errors import GuruError


@contextmanager
def one_line_errors(program: str) -> Iterator[None]:
    try:
        yield
    except GuruError as error:
        sys.exit(f"{program}: {' '.join(str(error).splitlines())}")


def exit_on_signals() -> None:
    # uvicorn takes these over while it serves, and raises them again once it has stopped.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit(0))
