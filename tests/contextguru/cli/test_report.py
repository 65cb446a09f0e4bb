import csv
import shutil
import time
from datetime import UTC, datetime

import pytest

from proxy.usage import Usage
from tests.support.agent import Agent
from tests.support.product import Product
from tests.support.transcripts import ClaudeCodeLog, CodexLog, write_lines
from tests.support.user import User

EVENING = datetime(2026, 3, 31, 18, 20, tzinfo=UTC).timestamp()
"""Ten minutes before April begins in India."""
INDIA = {"TZ": "Asia/Kolkata"}
A_DOLLAR = Usage(output_tokens=100_000)


def write_claude(user, session, *times, **fields):
    log = ClaudeCodeLog(session, **fields)
    for log.at in times:
        log.user("Go on")
        log.assistant(f"{session}-{log.at}", usage=A_DOLLAR)
    write_lines(user.home / f".claude/projects/any/{session}.jsonl", log.records)
    return log


def costs(user, *arguments, name, env=INDIA):
    return {row[name]: row["cost_usd"] for row in user.json("report", *arguments, env=env)["rows"]}


def test_days_are_the_users_own_and_nothing_is_written(tmp_path):
    user = User(tmp_path)
    write_claude(user, "s1", EVENING, EVENING + 1200, EVENING + 1300)
    assert costs(user, name="date") == {"2026-03-31": 1, "2026-04-01": 2}
    assert costs(user, "monthly", name="month", env={"TZ": "UTC"}) == {"2026-03": 3}
    assert costs(user, "sessions", "--since", "2026-04", name="started") == {"2026-04-01T00:10:00+05:30": 2}
    assert user.guru("report").stdout.split()[-6:] == ["3", "0", "0", "0", "300,000", "$3.00"]
    assert not user.data_dir.exists()


def test_worktrees_count_under_their_repository_and_names_stay_text_in_a_spreadsheet(tmp_path):
    user = User(tmp_path)
    folders = ("/src/shop", "/src/shop/.claude/worktrees/fix", "/src/shop-next", "/src/=1+1")
    for number, folder in enumerate(folders):
        write_claude(user, f"s{number}", EVENING, cwd=folder)
    codex = CodexLog(at=EVENING, cwd="/src/shop-next", git={"repository_url": "git@example.com:team/shop.git"})
    codex.say("assistant", "Hi")
    codex.usage(Usage(1000))
    write_lines(user.home / ".codex/sessions/rollout.jsonl", codex.records)
    rows = csv.DictReader(user.guru("report", "--by", "project", "--csv").stdout.splitlines())
    assert [(row["project"], row["requests"]) for row in rows] == [("shop", "4"), ("'=1+1", "1")]


def test_each_request_counts_once_while_rows_and_transcripts_come_and_go(tmp_path, provider):
    with Product("--dashboard", upstream=provider.url) as product:
        user = User(tmp_path, data_dir=product.data_dir)
        agent = Agent(provider, product.url, stream=False)
        log = ClaudeCodeLog(agent.session, at=time.time())
        log.assistant(agent.turn("Hi").response.json()["id"], usage=provider.charges[-1].usage)
        write_lines(user.home / ".claude/projects/any/proxied.jsonl", log.records)
        agent.turn("This one is in no transcript")
        proxied = product.wait_for("/api/stats", lambda stats: stats["requests"] == 2)["spent_usd"]
        write_claude(user, "old", EVENING)
        user.guru("import")
        write_claude(user, "old", EVENING, EVENING + 1200)

        def totals(view):
            total = user.json("report", view, env=INDIA)["total"]
            return total["requests"], total["cost_usd"] - proxied

        assert totals("daily") == totals("sessions") == (4, pytest.approx(2))
        user.guru("import")
        removal = "from dashboard.retention import *; old = Request.objects.filter(imported=True)"
        user.guru("shell", "-c", f"{removal}; delete([row.id for row in old], text_only=False)")
        assert len(product.get("/api/requests")["requests"]) == 2
        assert totals("daily") == totals("sessions") == (4, pytest.approx(2))
        shutil.rmtree(user.home / ".claude")
        assert costs(user, name="date").items() >= {("2026-03-31", 1), ("2026-04-01", 1)}
        assert "only sessions that still have a transcript" in user.guru("report", "sessions").stdout


def test_a_date_that_could_mean_two_days_is_refused(tmp_path):
    assert "write a day as 2026-03-14" in User(tmp_path).guru("report", "--since", "01/02/2026").stderr
