"""A backup: Django's dump of each database, which either kind of database can load, and the secret key."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path

from django.apps import apps
from django.apps.registry import Apps
from django.conf import settings
from django.core.serializers.base import DeserializationError
from django.db import DatabaseError, connections, router, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model
from pydantic import BaseModel

from contextguru.databases import dumps
from dashboard.database import snapshot
from proxy.errors import GuruError

_MANIFEST, _KEY = "backup.json", "secret-key"
_MADE_BY_MIGRATIONS = ["contenttypes.ContentType", "auth.Permission"]


class Manifest(BaseModel):
    version: str
    rows: dict[str, int]
    migrations: list[tuple[str, str]] = [
        ("admin", "0003_logentry_add_action_flag_choices"),
        ("auth", "0012_alter_user_first_name_max_length"),
        ("coldstore", "0001_initial"),
        ("contenttypes", "0002_remove_content_type_name"),
        ("dashboard", "0004_experiment_index"),
        ("harness", "0001_initial"),
        ("inventory", "0002_sessions"),
        ("proxy", "0002_pings"),
        ("strategies", "0001_strategies"),
        ("tenants", "0001_accounts"),
        ("toolfilter", "0001_initial"),
    ]
    """The last of each app. These are 0.1.0's, whose backups name none."""


def _models(alias: str) -> list[type[Model]]:
    kept = (each for each in apps.get_models() if each._meta.label not in _MADE_BY_MIGRATIONS and not each._meta.proxy)
    return [model for model in kept if router.db_for_write(model) == alias]


def _rows(alias: str) -> int:
    return sum(model._base_manager.count() for model in _models(alias))


def back_up(directory: Path) -> dict[str, int]:
    """Safe while the server runs. Returns the rows of each database."""
    rows = {}
    with reporting("back up"):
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
                dumps.dump(_models(alias), dump)
        # Last, so that a backup that broke off is never taken for a whole one.
        manifest = Manifest(
            version=version("context-guru"), rows=rows, migrations=MigrationLoader(None).graph.leaf_nodes()
        )
        (directory / _MANIFEST).touch(0o600)
        (directory / _MANIFEST).write_text(manifest.model_dump_json())
    return rows


def read_manifest(directory: Path) -> Manifest:
    try:
        return Manifest.model_validate_json((directory / _MANIFEST).read_bytes())
    except (OSError, ValueError):
        raise GuruError(f"{directory} is not a whole backup: its {_MANIFEST} cannot be read") from None


def restore(directory: Path) -> dict[str, int]:
    """Into empty databases: all of them, or on any fault none."""
    manifest, graph = read_manifest(directory), MigrationLoader(None).graph
    if not set(manifest.migrations) <= graph.nodes.keys():
        raise GuruError(f"this backup was made by a later version, {manifest.version}; upgrade first")
    with reporting("restore"), ExitStack() as all_or_none:
        if used := [alias for alias in connections if _rows(alias)]:
            raise GuruError(f"the {used[0]} database is not empty; restore into a new data directory or database")
        key = (directory / _KEY).read_text()
        if set(manifest.migrations) != set(graph.leaf_nodes()):
            directory = all_or_none.enter_context(_upgraded(directory))
            manifest = read_manifest(directory)
        for alias, expected in manifest.rows.items():
            all_or_none.enter_context(transaction.atomic(using=alias))
            load_whole(directory, alias, expected, apps)
        if settings.DATA_DIR:
            (settings.DATA_DIR / _KEY).touch(0o600)
            (settings.DATA_DIR / _KEY).write_text(key)
    return manifest.rows


def load_whole(directory: Path, alias: str, expected: int, tables: Apps) -> None:
    found = dumps.load(directory / f"{alias}.jsonl.gz", alias, tables) if expected else 0
    if found != expected:
        raise GuruError(f"{alias}.jsonl.gz has {found} of its {expected} rows; nothing was restored")


@contextmanager
def _upgraded(directory: Path) -> Iterator[Path]:
    """A copy in today's schema. Another process makes it, since it needs three databases of its own."""
    with tempfile.TemporaryDirectory(dir=settings.DATA_DIR) as scratch:
        apart = dict.fromkeys(("DATABASE_URL", "DASHBOARD_DB", "CONTROL_DB", "UPSTREAMS"), "")
        apart |= {"DATA_DIR": scratch, "DASHBOARD": "true", "DJANGO_SETTINGS_MODULE": "contextguru.settings.commands"}
        copy = Path(scratch, "backup")
        command = [sys.executable, "-P", "-m", f"{__package__}.upgrade_backup", str(directory), str(copy)]
        done = subprocess.run(command, env=os.environ | apart, capture_output=True, text=True, check=False)
        if done.returncode:
            raise GuruError(done.stderr.strip().rpartition("\n")[2].removeprefix("context-guru: "))
        yield copy


def describe(rows: dict[str, int]) -> str:
    return f"{rows['default']:,} account rows, {rows['ledger']:,} ledger rows, {rows['metrics']:,} metrics rows"


@contextmanager
def reporting(verb: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, DatabaseError, DeserializationError) as error:
        raise GuruError(f"cannot {verb}: {' '.join(str(error).split())[:300]}") from None
