import time

import httpx
import pytest

from tests.support.transcripts import ClaudeCodeLog, write_lines
from tests.support.user import User


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("home"))
    for name, days in (("old", 200), ("new", 0)):
        log = ClaudeCodeLog(name, at=time.time() - days * 86400)
        log.user("Hello")
        log.assistant(name)
        write_lines(user.home / f".claude/projects/shop/{name}.jsonl", log.records)
    assert "Imported 2 requests" in user.guru("import").stdout
    yield user
    user.kill_proxies()


def test_status_and_insights_read_what_was_imported_and_start_nothing(user):
    # A developer's own application may have exported this.
    status = user.json("status", env={"DATABASE_URL": "postgres://127.0.0.1:9/theirs"})
    assert (status["running"], status["week"]["requests"], status["total"]["requests"]) == (False, 1, 2)
    assert user.json("insights") == {"findings": []}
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
