from django.shortcuts import get_object_or_404
from ninja import Router
from pydantic import BaseModel

from bench.harness.ingest import ingest_configured
from bench.harness.models import Run
from bench.harness.report import BenchmarkRun, BenchmarkTask, run_report, task_rows
from dashboard.access import Scope, ViewerRequest
from dashboard.database import snapshot
from dashboard.filters import Text

router = Router(tags=["evidence"])


class Benchmarks(BaseModel):
    runs: list[BenchmarkRun]


class Rescanned(Benchmarks):
    ingested_runs: int
    ingested_tasks: int
    skipped: list[str]


class BenchmarkTasks(BaseModel):
    tasks: list[BenchmarkTask]


@router.get("/benchmarks", auth=Scope.MANAGER, response=Rescanned | Benchmarks)
def get_benchmarks(request: ViewerRequest, refresh: bool = False) -> Benchmarks:
    """Every ingested run, the newest first. With `refresh`, --dashboard-bench-dirs are read again before."""
    done = ingest_configured() if refresh else None
    with snapshot():
        runs = [run_report(run) for run in Run.objects.order_by("-ts", "name")]
    if done is None:
        return Benchmarks(runs=runs)
    return Rescanned(runs=runs, ingested_runs=done.runs, ingested_tasks=done.tasks, skipped=done.skipped)


@router.get("/benchmarks/{int:run_id}/tasks", auth=Scope.MANAGER, response=BenchmarkTasks)
def get_benchmark_tasks(request: ViewerRequest, run_id: int, arm: Text = "") -> BenchmarkTasks:
    """A run's rows, by task."""
    return BenchmarkTasks(tasks=task_rows(get_object_or_404(Run, pk=run_id), arm))
