"""The product's settings, with the dashboard on, a scratch data directory and no way to a real provider."""

import atexit
import os
import shutil
import tempfile

_data_dir = tempfile.mkdtemp(prefix="context-guru-tests-")
atexit.register(shutil.rmtree, _data_dir, ignore_errors=True)
os.environ |= {
    "DATA_DIR": _data_dir,
    "DASHBOARD": "true",
    # Never a developer's own: see tests/test_postgresql.py.
    "DATABASE_URL": os.environ.get("TEST_DATABASE_URL", ""),
    "REDIS_URL": "",
    "ANTHROPIC_UPSTREAM": "http://127.0.0.1:9",
    "OPENAI_UPSTREAM": "http://127.0.0.1:9",
}

from contextguru.settings import *  # noqa: E402, F403
from contextguru.settings import hosted  # noqa: E402

# The accounts' tables, for tests of their services. Routes and pages stay those of a local proxy.
INSTALLED_APPS = [*INSTALLED_APPS, *hosted.APPS]  # noqa: F405
AUTH_USER_MODEL = "tenants.Tenant"
# Otherwise each of Django's test clients begins by listing every static file.
WHITENOISE_AUTOREFRESH = True

for _alias, _database in DATABASES.items():  # noqa: F405
    if "sqlite" in _database["ENGINE"]:
        # Files, because in-memory test databases fail at once, and do not wait, when another thread is writing.
        _database["TEST"] = {"NAME": f"{_data_dir}/test-{_alias}.db", "DEPENDENCIES": []}
    else:
        # Django makes a database for each alias, which takes the place of its schema.
        _database["TEST"] = {"NAME": f"test_{_alias}", "DEPENDENCIES": []}
        del _database["OPTIONS"]["options"]
