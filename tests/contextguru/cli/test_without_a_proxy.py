import time

import httpx
import pytest

from tests.support.transcripts import ClaudeCodeLog, write_lines
from tests.support.user import User

# A developer's own application may have exported this.
THEIR_DATABASE = {"DATABASE_URL": "postgres://127.0.0.1:9/theirs"}


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("home"))
    for name, days in (("old", 200), ("new", 0)):
        log = ClaudeCodeLog(name, at=time.time() - days * 86400)
        log.user("Hello")
        log.assistant(name)
        write_lines(user.home / f".claude/projects/shop/{name}.jsonl", log.records)
    assert "Imported 2 requests" in user.guru("import", env=THEIR_DATABASE).stdout
    yield user
    user.kill_proxies()


def test_status_and_insights_read_what_was_imported_and_start_nothing(user):
    status = user.json("status", env=THEIR_DATABASE)
    assert (status["running"], status["week"]["requests"], status["total"]["requests"]) == (False, 1, 2)
    assert user.json("insights")["habits"] == []
    assert not user.proxies()


def test_a_proxy_that_was_named_is_never_replaced_by_the_local_database(user):
    assert "no proxy answers at http://127.0.0.1:9" in user.guru("insights", "--url", "http://127.0.0.1:9").stderr


def test_dashboard_starts_a_proxy_that_removes_nothing(user):
    url = user.guru("dashboard", "--no-open").stdout.strip().removesuffix("/dashboard/")
    assert len(httpx.get(f"{url}/api/requests").json()["requests"]) == 2
    (entry,) = user.proxies()
    assert entry.process().environ()["DASHBOARD_RETENTION"] == "0"
    user.kill_proxies()


def test_with_nothing_stored_the_next_step_is_named(tmp_path):
    assert "`context-guru import` adds your past sessions" in User(tmp_path).guru("dashboard").stderr


def test_another_programs_database_is_written_to_only_on_request(user, postgresql):
    env = {"DATABASE_URL": postgresql.new_database()}
    with postgresql.psycopg.connect(env["DATABASE_URL"], autocommit=True) as database:
        database.execute("CREATE TABLE orders (id int)")
        refused = user.guru("backup", "copy", env=env)
        assert (refused.returncode, "another program's tables" in refused.stderr) == (1, True)
        assert database.execute("SELECT nspname FROM pg_namespace WHERE nspname LIKE 'cg%'").fetchall() == []
        assert "Imported 2 requests" in user.guru("import", "--postgresql", env=env).stdout
        assert database.execute("SELECT count(*) FROM cg_metrics.dashboard_request").fetchone() == (2,)
    assert user.guru("backup", "copy", env=env).returncode == 0
