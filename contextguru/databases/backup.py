"""A backup: Django's dump of each database, which either kind of database can load, and the secret key."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.management import CommandError, call_command
from django.core.serializers.base import DeserializationError
from django.db import DatabaseError, connections, router, transaction
from django.db.models import Model

from dashboard.database import snapshot
from proxy.errors import GuruError

_MANIFEST, _KEY = "backup.json", "secret-key"
_MADE_BY_MIGRATIONS = ["contenttypes.ContentType", "auth.Permission"]


def _models(alias: str) -> list[type[Model]]:
    kept = (each for each in apps.get_models() if each._meta.label not in _MADE_BY_MIGRATIONS and not each._meta.proxy)
    return [model for model in kept if router.db_for_write(model) == alias]


def _rows(alias: str) -> int:
    return sum(model._base_manager.count() for model in _models(alias))


def back_up(directory: Path) -> dict[str, int]:
    """Safe while the server runs. Returns the rows of each database."""
    rows = {}
    with _reporting("back up"):
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        if any(directory.iterdir()):
            raise GuruError(f"{directory} is not empty; name a new directory")
        (directory / _KEY).touch(0o600)
        (directory / _KEY).write_text(settings.SECRET_KEY)
        for alias in connections:
            dump = directory / f"{alias}.jsonl.gz"
            dump.touch(0o600)
            with snapshot(alias):
                rows[alias] = _rows(alias)
                if rows[alias]:
                    labels = [model._meta.label for model in _models(alias)]
                    how = {"format": "jsonl", "use_base_manager": True, "natural_foreign": True, "verbosity": 0}
                    call_command("dumpdata", *labels, database=alias, output=str(dump), **how)
        # Last, so that a backup that broke off is never taken for a whole one.
        manifest = {"version": version("context-guru"), "rows": rows}
        (directory / _MANIFEST).touch(0o600)
        (directory / _MANIFEST).write_text(json.dumps(manifest))
    return rows


def restore(directory: Path) -> dict[str, int]:
    """Into empty databases: all of them, or on any fault none."""
    try:
        manifest = json.loads((directory / _MANIFEST).read_bytes())
        rows: dict[str, int] = manifest["rows"]
    except (OSError, ValueError, KeyError, TypeError):
        raise GuruError(f"{directory} is not a whole backup: its {_MANIFEST} cannot be read") from None
    if manifest["version"] != version("context-guru"):
        raise GuruError(f"this backup was made by version {manifest['version']}; restore with that, then upgrade")
    with _reporting("restore"), ExitStack() as all_or_none:
        if used := [alias for alias in connections if _rows(alias)]:
            raise GuruError(f"the {used[0]} database is not empty; restore into a new data directory or database")
        key = (directory / _KEY).read_text()
        for alias, expected in rows.items():
            all_or_none.enter_context(transaction.atomic(using=alias))
            if expected:
                call_command("loaddata", str(directory.absolute() / f"{alias}.jsonl.gz"), database=alias, verbosity=0)
            if (found := _rows(alias)) != expected:
                raise GuruError(f"{alias}.jsonl.gz has {found} of its {expected} rows; nothing was restored")
        if settings.DATA_DIR:
            (settings.DATA_DIR / _KEY).touch(0o600)
            (settings.DATA_DIR / _KEY).write_text(key)
    return rows


def describe(rows: dict[str, int]) -> str:
    return f"{rows['default']:,} account rows, {rows['ledger']:,} ledger rows, {rows['metrics']:,} metrics rows"


@contextmanager
def _reporting(verb: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, CommandError, DatabaseError, DeserializationError) as error:
        raise GuruError(f"cannot {verb}: {' '.join(str(error).split())[:300]}") from None
