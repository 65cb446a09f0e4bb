"""Copies runs from their folders into the database. Doing it again replaces them."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from django.conf import settings
from django.db import DatabaseError, connections, router, transaction
from pydantic_core import to_json

from bench.harness.files import TaskRow, Unreadable, find_runs, read_rows, read_summary, rows_files
from bench.harness.models import Run, Trial
from dashboard.redaction import redact, short

log = logging.getLogger(__name__)


@dataclass
class Ingested:
    runs: int = 0
    tasks: int = 0
    skipped: list[str] = field(default_factory=list)
    """Each names a file or a folder, and the cause."""


def ingest(folders: Iterable[Path]) -> Ingested:
    done, seen = Ingested(), dict[str, Path]()
    for folder in folders:
        try:
            runs = find_runs(scanned := folder.expanduser().resolve())
        except Unreadable as error:
            done.skipped.append(redact(str(error)))
            continue
        _forget_deleted(scanned)
        if not runs:
            done.skipped.append(redact(f"{folder}: no rows-<arm>.json in it, or in a folder directly within it"))
        for run in runs:
            if run.name not in seen:
                seen[run.name] = run
                _ingest_run(run, done)
            elif seen[run.name] != run:
                done.skipped.append(redact(f"{run}: the run in {seen[run.name]} has the same name"))
    return done


def ingest_configured() -> Ingested:
    """The folders of --dashboard-bench-dirs."""
    done = ingest(settings.DASHBOARD.dashboard_bench_dirs)
    for cause in done.skipped:
        log.warning("Skipped %s", cause)
    return done


def ingest_at_start() -> None:
    """For a thread of its own. The proxy starts whether or not this works."""
    try:
        ingest_configured()
    except DatabaseError as error:
        log.warning("Benchmark runs could not be stored: %s", error)
    finally:
        connections.close_all()


def _forget_deleted(scanned: Path) -> None:
    """Only within a folder that could be read, so that a disk that is not mounted removes nothing."""
    present = [each.as_uri() for each in scanned.iterdir()]
    within = f"{scanned.as_uri()}/"
    for run in Run.objects.filter(folder__startswith=within).only("folder"):
        if run.folder.rpartition("/")[0] + "/" == within and run.folder not in present:
            run.delete()


def _ingest_run(folder: Path, done: Ingested) -> None:
    """A file that cannot be read leaves in place what it gave the last time."""
    arms: dict[str, list[TaskRow]] = {}
    unread, skipped, written = [], [], 0.0
    for arm, path in rows_files(folder).items():
        try:
            arms[short(arm)] = read_rows(path)
            written = max(written, path.stat().st_mtime)
        except Unreadable as error:
            unread.append(short(arm))
            skipped.append(redact(str(error)))
    fields: dict[str, object] = {"ts": int(written * 1000), "skipped": skipped, "folder": folder.as_uri()}
    try:
        summary = read_summary(folder)
        fields["summary"] = "" if summary is None else to_json(summary, inf_nan_mode="null").decode()
    except Unreadable as error:
        skipped.append(redact(str(error)))
    done.skipped += skipped
    if not arms:
        Run.objects.filter(name=short(folder.name)).update(skipped=skipped)
        return
    with transaction.atomic(using=router.db_for_write(Run)):
        run, _ = Run.objects.update_or_create(name=short(folder.name), defaults=fields)
        run.trials.exclude(arm__in=unread).delete()
        trials = [_trial(run, arm, row) for arm, rows in arms.items() for row in rows]
        Trial.objects.bulk_create(trials, batch_size=500)
    done.runs += 1
    done.tasks += len(trials)


def _trial(run: Run, arm: str, row: TaskRow) -> Trial:
    same = row.model_dump(exclude={"task", "agent_cost", "norm_cost"})
    return Trial(run=run, arm=arm, task=short(row.task), cost_usd=row.agent_cost, norm_cost_usd=row.norm_cost, **same)
