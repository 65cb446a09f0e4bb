"""What we store is for its owner alone, whoever may enter the directory."""

import os
from contextlib import suppress
from pathlib import Path


def make_private(*paths: Path) -> None:
    """A path that is missing, that is another user's, or whose file system has no modes, stays as it is."""
    for path in paths:
        with suppress(OSError):
            if (path.is_file() or path.is_dir()) and (mode := path.stat().st_mode) & 0o077:
                path.chmod(mode & 0o7700)


def create_private(path: Path) -> None:
    """Call it before the file is opened, which will also report what fails here."""
    # A file that is there is not opened: closing it would drop SQLite's locks on it.
    with suppress(OSError):
        os.close(os.open(path.resolve(), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
    make_private(path)
