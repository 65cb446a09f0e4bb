"""A hosted account with a past in which pings would have paid."""

import sqlite3
import time
from contextlib import closing

from tests.support.agent import Agent, prose

HOUR_MS, DAY_MS = 3_600_000, 86_400_000


def agent_of(person, provider, session, words=1500):
    headers = {"x-context-guru-token": person.token, "x-context-guru-session": session}
    return Agent(provider, person.service.url, headers=headers, system=prose(words, f"{person.id}{session}"))


def rewrite(service, statement, rows):
    with closing(sqlite3.connect(service.data_dir / "metrics.db", timeout=30)) as database, database:
        database.executemany(statement, rows)


def pause_often(person, provider, days_ago=(10, 2)):
    """On each of those days, six large requests from 09:00 UTC, 400 seconds apart."""
    today, times = int(time.time() * 1000) // DAY_MS * DAY_MS, []
    for days in days_ago:
        agent = agent_of(person, provider, f"day-{days}", words=30_000)
        for turn in range(6):
            agent.turn("Done.")
            agent.say("Go on.")
            times.append(today - days * DAY_MS + 9 * HOUR_MS + turn * 400_000)
    ids = [row["id"] for row in reversed(person.requests(len(times)))]
    rewrite(person.service, "UPDATE dashboard_request SET ts = ? WHERE id = ?", zip(times, ids, strict=True))
    return today
