import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(not os.environ.get("CI"), reason="repeats much of the suite; set CI=true to run it")
def test_every_database_test_passes_on_postgresql_too(postgresql):
    command = [sys.executable, "-m", "pytest", "-q", "-m", "django_db", "-p", "no:cacheprovider", "--tb=short"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    env["TEST_DATABASE_URL"] = postgresql.url()
    result = subprocess.run(command, cwd=Path(__file__).parents[1], env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-5000:] + result.stderr[-2000:]
