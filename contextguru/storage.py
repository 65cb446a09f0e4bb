"""The data directory and what lives in it. A place that cannot be written gives way to memory, with a warning."""

import logging
import os
import secrets
import sqlite3
import tempfile
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from contextguru.json_files import read_bytes, replace_file
from dashboard.options import DashboardOptions
from proxy.errors import GuruError
from proxy.private_files import create_private, make_private

log = logging.getLogger(__name__)
_OURS = (
    "accounts.db*",
    "ledger.db*",
    "metrics.db*",
    "secret-key*",
    "choices.json",
    "choices.lock",
    "proxies",
    "proxies/*",
)
"""The data directory may hold other files of the user's, which are not ours to change."""
_keepers: list[sqlite3.Connection] = []


def _try_writing(folder: Path) -> None:
    """Raises OSError unless the folder can be made and written. It leaves nothing behind."""
    tempfile.TemporaryFile(dir=next(each for each in (folder, *folder.parents) if os.path.lexists(each))).close()


def usable_data_dir(path: Path) -> Path | None:
    path = path.expanduser().absolute()
    try:
        _try_writing(path)
    except OSError as error:
        log.warning(
            "Cannot write to the data directory %s (%s). An edit could not be repeated after a restart, so requests "
            "are only observed, and records are kept in memory. Choose another with --data-dir.",
            path,
            error.strerror,
        )
        return None
    return path


def secret_key(data_dir: Path | None, *, keep: bool = False) -> str:
    """The stored one, or else a new one, which `keep` stores."""
    fresh = secrets.token_urlsafe(48)
    if data_dir is None:
        return fresh
    path = data_dir / "secret-key"
    try:
        # Processes that start together must agree on one key.
        with setup_lock(data_dir) if keep else nullcontext():
            stored = (read_bytes(path) or b"").decode().strip()
            if keep and not stored:
                replace_file(path, fresh.encode())
            return stored or fresh
    except OSError as error:
        raise GuruError(f"{error.filename}: {error.strerror}") from None


def make_data_dir(path: Path) -> Path | None:
    """None if it cannot be written, which the settings will say."""
    path = path.expanduser().absolute()
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        _try_writing(path)
    except OSError:
        return None
    make_private(*(found for pattern in _OURS for found in path.glob(pattern)))
    return path


def make_database_files(databases: dict[str, dict[str, Any]]) -> None:
    for name in (each["NAME"] for each in databases.values() if isinstance(each["NAME"], Path)):
        with suppress(OSError):
            name.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # SQLite gives the files that it makes beside a database that database's mode.
        create_private(name)
        make_private(*(Path(f"{name.resolve()}-{kind}") for kind in ("wal", "shm", "journal")))


def setup_lock(data_dir: Path) -> FileLock:
    return FileLock(data_dir / "setup.lock", mode=0o600)


def databases(
    data_dir: Path | None, dashboard: DashboardOptions, control_db: Path | None = None
) -> dict[str, dict[str, Any]]:
    def kept(name: str) -> Path | str:
        return data_dir / f"{name}.db" if data_dir else _in_memory(name)

    return {
        "default": _sqlite(control_db.expanduser().absolute() if control_db else kept("accounts")),
        # A request waits for the ledger, so it keeps its connection and gives up early.
        "ledger": _sqlite(kept("ledger"), busy_seconds=2) | {"CONN_MAX_AGE": None},
        "metrics": _sqlite(_metrics_file(data_dir, dashboard) or _in_memory("metrics")),
    }


def _sqlite(name: Path | str, *, busy_seconds: float = 20) -> dict[str, Any]:
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": name,
        "OPTIONS": {
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
            "transaction_mode": "IMMEDIATE",
            "timeout": busy_seconds,
        },
    }


def _metrics_file(data_dir: Path | None, options: DashboardOptions) -> Path | None:
    chosen = options.dashboard_db or (data_dir and data_dir / "metrics.db")
    if not options.dashboard or not chosen or chosen == ":memory:":
        return None
    path = Path(chosen).expanduser().absolute()
    try:
        _try_writing(path.parent)
        if path.exists():
            path.open("r+b").close()
            with closing(sqlite3.connect(path)) as probe:
                probe.execute("PRAGMA schema_version")
    except (OSError, sqlite3.Error) as error:
        log.warning("Cannot write to the dashboard database %s (%s); keeping its records in memory.", path, error)
        return None
    return path


def _in_memory(name: str) -> str:
    """Unlike `:memory:`, one database for every thread. It lasts as long as a connection to it does."""
    uri = f"file:/{name}?vfs=memdb"
    _keepers.append(sqlite3.connect(uri, uri=True, check_same_thread=False))
    return uri
