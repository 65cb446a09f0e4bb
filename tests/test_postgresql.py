import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(not os.environ.get("CI"), reason="repeats much of the suite; set CI=true to run it")
def test_every_database_test_passes_on_postgresql_too(postgresql, request):
    # Naming the files spares collecting the others. When this test runs alone there are none, and all are collected.
    files = dict.fromkeys(item.path for item in request.session.items if item.get_closest_marker("django_db"))
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--tb=short", *files]
    command += ["-m", "django_db and not sqlite_is_enough"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    env["TEST_DATABASE_URL"] = postgresql.url()
    result = subprocess.run(command, cwd=Path(__file__).parents[1], env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-5000:] + result.stderr[-2000:]
