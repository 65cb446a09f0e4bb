"""Real processes write to one database at once, and are killed."""

import os
import random
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.product import NO_UPSTREAM, PATIENCE

SETUP = """
import sys
from contextguru.startup import set_up
set_up()
from dashboard.capture.writer import write, write_imported
from tests.support.outcomes import outcome, traffic
"""
MIGRATE = "from contextguru.databases.migrate import migrate_all; migrate_all()"
WORK = """
END = 1_780_000_000_000
for batch in range(10_000):
    write(traffic(sessions=2, turns=3, seed=batch, end=END, hours=1, tenant_id=f"account-{batch % 2}"))
    write_imported([outcome(ts=END + n, response_id=f"reply-{n}", imported=True) for n in range(batch + 1)])
    print(batch, flush=True)
"""
CHECK = """
from pytest import approx
from dashboard.filters import Selection
from dashboard.models import Request
from dashboard.totals.figures import KEPT
from dashboard.totals.reading import TotalsSource

for tenant in (None, "account-0", "account-1", "local"):
    kept, rows = TotalsSource(Selection(tenant=tenant)).total(KEPT), KEPT.total(Selection(tenant=tenant))
    assert rows["requests"] > 0
    assert {name: kept.get(name, 0) for name in KEPT.names} == approx({name: rows.get(name, 0) for name in KEPT.names})
imported = Request.objects.filter(imported=True)
assert imported.count() == imported.values("response_id").distinct().count()
"""


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_totals_equal_the_rows_after_workers_that_raced_were_killed(database, tmp_path, request):
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(tmp_path),
        "DATA_DIR": str(tmp_path / "data"),
        "DASHBOARD": "true",
        "DJANGO_SETTINGS_MODULE": "contextguru.settings",
        "DATABASE_URL": request.getfixturevalue("postgresql").new_database() if database == "postgresql" else "",
        "ANTHROPIC_UPSTREAM": NO_UPSTREAM,
        "OPENAI_UPSTREAM": NO_UPSTREAM,
    }

    def start(code):
        command = [sys.executable, "-c", SETUP + code]
        return subprocess.Popen(command, cwd=Path(__file__).parents[2], env=env, stdout=subprocess.PIPE)

    def run(code):
        with start(code) as process:
            assert process.wait(PATIENCE) == 0

    run(MIGRATE)
    rng, workers = random.Random(1), [start(WORK) for _ in range(3)]
    try:
        for worker in workers:
            assert all(worker.stdout.readline() for _ in range(3))
            time.sleep(rng.random() / 20)
            assert worker.poll() is None
            worker.kill()
    finally:
        for worker in workers:
            worker.kill()
            worker.communicate()
    run(CHECK)
