"""Saves this version's databases, for tests/test_stored_data.py to open in every later one. Run it once a release:

uv run python -m tests.stored.save
"""

import gzip
import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from bench.simulator.exchange import encode
from tests.support.agent import DIALECTS, HTTP, Agent, bash, long_log
from tests.support.hosted import MANAGER, Hosted
from tests.support.provider import BOUND_MODEL, FakeProvider
from tests.support.samples import SEARCH_HITS, expand

EMAIL = "stored@example.com"
DATABASES = ("accounts", "ledger", "metrics")
TOTALS = ("requests", "sessions", "cost_usd", "baseline_cost_usd", "total_saved_usd", "saved_unique", "expands")


def thread(provider, service, token, dialect):
    """A thread with a lossless edit, an offload and a hidden round: its next request, and what goes upstream for it."""
    headers = {"x-context-guru-token": token, "x-context-guru-pipeline": "searchfold,collapse"}
    agent = Agent(
        provider, service.url, dialect, headers=headers, **{"model": BOUND_MODEL} if dialect == "anthropic" else {}
    )
    agent.turn([bash("grep -rn value src"), bash("./build")])
    call = agent.answer(SEARCH_HITS, long_log(300))
    ask = expand(agent.turn().results[call])
    agent.answer("ok")
    agent.turn(["Let me look.", ask], bash("ls"))
    agent.answer("a.py")
    body = encode(agent.body())
    HTTP.post(agent.url, content=body, headers=agent.headers).raise_for_status()
    path = agent.url.removeprefix(service.url)
    return {
        "path": path,
        "headers": agent.client.headers(),
        "body": body.decode(),
        "forwarded": provider.last.raw.decode(),
    }


def manage(manager, person):
    """Gives the account a team with a budget, and the manager a lock and a script's token that expires."""
    manager.http.patch(f"/api/tenants/{person.id}", json={"team": "Compilers", "role": "lead"}).raise_for_status()
    manager.http.patch(f"/api/tenants/{manager.id}/locks", json={"tool_filter": True}).raise_for_status()
    manager.http.put("/api/budgets/teams/Compilers", json={"limit_usd": 5000, "hard": True}).raise_for_status()
    token = {"label": "finance", "scopes": ["report"], "expires_in_days": 30}
    manager.http.post("/api/me/tokens", json=token).raise_for_status()


def managed(http, account, month):
    """What a manager is shown of that."""

    def get(path):
        return http.get(f"/api/{path}").raise_for_status().json()

    def fields(rows, *names):
        return [[row[name] for name in names] for row in rows]

    return {
        "report": fields(get(f"report?month={month}")["lines"], "team", "model", "requests", "spent_usd", "saved_usd"),
        "accounts": fields(get("accounts")["accounts"], "email", "team", "role"),
        "lock": get(f"tenants/{account}/locks"),
        "budgets": fields(get("budgets")["budgets"], "limit_usd", "hard"),
        "tokens": fields(get("me")["tokens"], "label", "scopes", "expires_at"),
    }


def main():
    folder = Path(__file__).with_name(version("context-guru"))
    folder.mkdir()
    with FakeProvider() as provider, Hosted("--dashboard", "--dashboard-content", upstream=provider.url) as service:
        person, manager = service.register(EMAIL), service.register(MANAGER)
        manage(manager, person)
        threads = [thread(provider, service, person.token, dialect) for dialect in DIALECTS]
        service.stop()
        service.start()
        stats, strategy = person.get("stats"), person.get("adapt")["cache_strategy"]
        asked = {"account": manager.id, "month": datetime.now(UTC).strftime("%Y-%m")}
        shown = managed(manager.http, **asked)
        service.stop()
        service.run("context-guru", "backup", folder.absolute() / "backup").check_returncode()
        for name in DATABASES:
            with closing(sqlite3.connect(service.data_dir / f"{name}.db")) as database:
                database.execute("VACUUM INTO ?", [str(copy := service.home / f"{name}.copy")])
            (folder / f"{name}.db.gz").write_bytes(gzip.compress(copy.read_bytes()))
    expected = {"threads": threads, "stats": {name: stats[name] for name in TOTALS}, "cache_strategy": strategy}
    expected["managed"] = {"asked": asked, "shown": shown}
    (folder / "expected.json.gz").write_bytes(gzip.compress(json.dumps(expected).encode()))


if __name__ == "__main__":
    main()
