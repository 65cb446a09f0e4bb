"""How a command fails."""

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
